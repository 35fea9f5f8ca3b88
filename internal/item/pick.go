package item

// Pick gives some fields of a record, or nil and the first of them that has no value.
// It gives the record itself if that has no others.
func Pick(record Object, fields []string) (Object, string) {
	for _, name := range fields {
		if record[name] == nil {
			return nil, name
		}
	}
	if len(record) == len(fields) {
		return record, ""
	}
	picked := make(Object, len(fields))
	for _, name := range fields {
		picked[name] = record[name]
	}
	return picked, ""
}
