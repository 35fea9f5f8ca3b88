package sqldb

// Each calls each with every row of a query whose result may be large.
func (c *Catalog) Each(statement string, each func(row []Cell)) {
	if c.Err == nil {
		c.Err = c.conn.Query(c.ctx, statement, nil, each)
	}
}
