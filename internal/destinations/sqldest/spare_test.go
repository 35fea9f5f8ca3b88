package sqldest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestSpareValuesFreeOnlyWhatIsWanted(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE people (id int PRIMARY KEY, email varchar(30) NOT NULL UNIQUE, nick varchar(30) UNIQUE)",
			"INSERT INTO people VALUES (1, 'a@x', 'a'), (2, 'b@x', 'b'), (3, 'c@x', NULL)")
		s, before := open(t, db.URL, "people"), db.Dump("people")
		wanted := []string{`{"id":7,"email":"a@x","nick":"b"}`, `{"id":8,"email":"d@x","nick":null}`}
		spare, err := s.d.SpareValues(t.Context(), objects(`{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`), objects(wanted...))
		require.NoError(t, err)
		assert.Equal(t, before, db.Dump("people"))
		assert.Len(t, spare[0], 1)
		assert.Equal(t, []item.Object{{"nick": nil}, nil, nil}, spare[1:])

		s.succeed(s.write(`{"id":1,"email":`+show(spare[0]["email"])+`}`, `{"id":2,"nick":null}`))
		s.succeed(s.write(wanted...))
	})
}

func TestNoSpareValueIsGivenThatOthersWouldSee(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		for _, table := range []string{"watched", "referred"} {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, v varchar(9) UNIQUE)", "INSERT INTO "+table+" VALUES (1, 'a')")
		}
		db.Exec(rewrite(db, "watched", "UPDATE", "v", "NEW.v"), "CREATE TABLE child (v varchar(9), FOREIGN KEY (v) REFERENCES referred (v) ON UPDATE CASCADE)")
		for _, table := range []string{"watched", "referred"} {
			spare, err := open(t, db.URL, table).d.SpareValues(t.Context(), objects(`{"id":1}`), objects(`{"id":2,"v":"a"}`))
			require.NoError(t, err)
			assert.Equal(t, []item.Object{nil}, spare, table)
		}
	})
}
