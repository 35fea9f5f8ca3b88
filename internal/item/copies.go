package item

// An item of a table with no key stands for all the rows that are equal, and has these fields beside their columns.
const (
	// RowField holds the hash of the columns, which serves as the identity.
	RowField = "jetferry:row"
	// CopiesField holds the number of the rows.
	CopiesField = "jetferry:copies"
)
