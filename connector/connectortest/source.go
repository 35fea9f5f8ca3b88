package connectortest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

// OpenSource gives a source that has exactly these rows, and a function that makes them unreadable,
// as by stopping the server or dropping the table. Each row has the text `id`, the text `name`,
// which may be null, and the 64-bit integer `count`.
type OpenSource func(t *testing.T, rows []connector.Object) (source connector.Source, takeDown func())

// Source checks the contract of connector.Source.
func Source(t *testing.T, open OpenSource) {
	for name, c := range map[string]struct {
		rows  int
		check func(sourceSubject)
	}{
		"every row arrives once, exactly":    {1200, readsAll},
		"an empty source is no error":        {0, readsAll},
		"reads may run side by side":         {50, readsConcurrently},
		"an error from emit ends the read":   {50, stopsAtEmitError},
		"a cancelled read is never complete": {1200, stopsAtCancellation},
		"an outage never looks empty":        {50, failsInOutage},
	} {
		t.Run(name, func(t *testing.T) {
			s := sourceSubject{T: t, rows: sampleRows(c.rows)}
			s.source, s.takeDown = open(t, sampleRows(c.rows))
			if closer, ok := s.source.(io.Closer); ok {
				defer func() { assert.NoError(t, closer.Close()) }()
			}
			c.check(s)
		})
	}
}

type sourceSubject struct {
	*testing.T
	rows     []connector.Object
	source   connector.Source
	takeDown func()
}

func sampleRows(n int) []connector.Object {
	names := []any{"é \"q\" 'a' \\ \n 😀", "", nil, "007"}
	rows := make([]connector.Object, n)
	for i := range rows {
		// These counts are past the integers that a float64 holds.
		rows[i] = connector.Object{"id": fmt.Sprintf("%05d", i), "name": names[i%len(names)], "count": json.Number(fmt.Sprint(1<<53 + int64(i)))}
	}
	return rows
}

// describe gives the three fields of a row as JSON.
func describe(value any) string {
	converted, err := mapping.FromGo(value)
	if err != nil {
		return err.Error()
	}
	row, _ := converted.(connector.Object)
	text, _ := connector.Encode([]any{row["id"], row["name"], row["count"]})
	return string(text)
}

// read describes the rows in sorted order, and calls each after every one.
func (s sourceSubject) read(ctx context.Context, each func() error) (rows []string, err error) {
	err = s.source.Read(ctx, connector.Query{}, func(row connector.Row) error {
		if row.PageEnd {
			return nil
		}
		assert.NoError(s, row.Err)
		rows = append(rows, describe(row.Value))
		return each()
	})
	slices.Sort(rows)
	return rows, err
}

func goOn() error { return nil }

func readsAll(s sourceSubject) {
	got, err := s.read(s.Context(), goOn)
	if !assert.NoError(s, err) || !assert.Equal(s, len(s.rows), len(got), "the number of rows") {
		return
	}
	for i, row := range s.rows {
		if !assert.Equal(s, describe(row), got[i], "[id, name, count]") {
			return
		}
	}
}

func readsConcurrently(s sourceSubject) {
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { readsAll(s) })
	}
	readers.Wait()
}

func stopsAtEmitError(s sourceSubject) {
	enough := errors.New("enough")
	rows, err := s.read(s.Context(), func() error { return enough })
	assert.ErrorIs(s, err, enough)
	assert.Len(s, rows, 1)
}

func stopsAtCancellation(s sourceSubject) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	rows, err := s.read(ctx, func() error {
		cancel()
		return nil
	})
	if len(rows) < len(s.rows) {
		assert.Error(s, err, "the read ended early")
	}
}

func failsInOutage(s sourceSubject) {
	s.takeDown()
	_, err := s.read(s.Context(), goOn)
	assert.Error(s, err)
}
