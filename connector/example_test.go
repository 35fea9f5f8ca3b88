package connector_test

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"sync"

	"github.com/jetferry/jetferry/connector"
)

// memoryStore is a Store in a map.
type memoryStore struct{ values sync.Map }

func (m *memoryStore) Get(_ context.Context, key string) ([]byte, bool, error) {
	value, found := m.values.Load(key)
	if !found {
		return nil, false, nil
	}
	return value.([]byte), true, nil
}

func (m *memoryStore) Put(_ context.Context, key string, value []byte) error {
	m.values.Store(key, value)
	return nil
}

func (m *memoryStore) Delete(_ context.Context, key string) error {
	m.values.Delete(key)
	return nil
}

// In a program, the engine gives the Env and calls the destination.
func ExampleFromStore() {
	store := &memoryStore{}
	env := connector.Standalone(connector.Options{Key: []string{"id"}, Concurrency: 8})
	destination, err := connector.FromStore(store, env, connector.StoreOptions{Address: "memory"})
	if err != nil {
		log.Fatal(err)
	}
	defer destination.Close()

	ctx := context.Background()
	request := connector.Request{Key: connector.Object{"id": 7}, Record: connector.Object{"id": 7, "name": "Ada"}}
	results, err := destination.(connector.Direct).Write(ctx, []connector.Request{request})
	value, _, _ := store.Get(ctx, "7")
	fmt.Println(results[0].Done, err, string(value))
	// Output: true <nil> {"id":7,"name":"Ada"}
}

// squares is a Source of the first few square numbers.
type squares struct{ count int }

func (s squares) Read(_ context.Context, _ connector.Query, emit func(connector.Row) error) error {
	type square struct {
		Root  int `json:"root"`
		Value int `json:"value"`
	}
	for n := 1; n <= s.count; n++ {
		if err := emit(connector.Row{Value: square{n, n * n}}); err != nil {
			return err
		}
	}
	return nil
}

func ExampleSource() {
	var source connector.Source = squares{count: 2}
	err := source.Read(context.Background(), connector.Query{}, func(row connector.Row) error {
		fmt.Printf("%+v\n", row.Value)
		return nil
	})
	fmt.Println(err)
	// Output:
	// {Root:1 Value:1}
	// {Root:2 Value:4}
	// <nil>
}

func ExampleTemplate_Fill() {
	setting := connector.Template("https://crm.example/contacts?changed_after={since}")
	query := connector.Query{Values: connector.Object{connector.Since: "2026-05-01T10:00:00+02:00"}}
	fmt.Println(setting.Fill(query, url.QueryEscape))
	// Output: https://crm.example/contacts?changed_after=2026-05-01T10%3A00%3A00%2B02%3A00 <nil>
}

// A Pool runs one operation for each request. The operation's error chooses the outcome.
func ExamplePool() {
	pool := connector.NewPool(connector.Standalone(connector.Options{Concurrency: 8, Retries: 5}))
	write := func(_ context.Context, request connector.Request) (connector.Object, error) {
		if request.Record["email"] == nil {
			return nil, connector.Fail(connector.Rejected, "a contact needs an email")
		}
		return request.Record, nil
	}
	results, _ := pool.All(context.Background(), "write", write, []connector.Request{
		{Record: connector.Object{"email": "ada@example.com"}},
		{Record: connector.Object{"name": "Grace"}},
	})
	fmt.Println(results[0].Done)
	fmt.Println(results[1].Failure)
	// Output:
	// true
	// a contact needs an email
}
