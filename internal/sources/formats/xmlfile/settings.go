package xmlfile

// Settings say which elements are rows, and what shapes they take.
type Settings struct {
	Element string   `yaml:"element" doc:"The XML element that is a row, such as <item>, or <channel/item> for those inside <channel>."`
	Lists   []string `yaml:"lists" default:"~those that the definition reads as arrays" doc:"XML elements that are arrays in every row, even where there is only one."`
	Objects []string `yaml:"objects" default:"~those whose fields the definition reads" doc:"XML elements that are objects in every row, even where they have only text."`
}
