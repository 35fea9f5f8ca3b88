package definition

// SQLSource reads a table or a query.
type SQLSource struct {
	URL   string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address"`
	Table string `yaml:"table"`
	Query string `yaml:"query"`
}

// SQLDestination keeps each record in a row.
type SQLDestination struct {
	URL       string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address"`
	Table     string `yaml:"table" required:"the table to write to"`
	Generated bool   `yaml:"generated"`
}
