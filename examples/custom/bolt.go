package main

import (
	"bytes"
	"context"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/jetferry/jetferry/connector"
)

type boltConfig struct {
	Path   connector.Path `yaml:"path" required:"the database file" doc:"The database file. It is made if need be."`
	Bucket string         `yaml:"bucket" default:"records" doc:"The bucket that holds the records."`
}

// A boltStore keeps records in a bbolt database, which one process can have open at a time.
type boltStore struct {
	bucket []byte
	open   func() (*bbolt.DB, error)
}

func newBolt(config boltConfig, env connector.Env) (connector.Destination, error) {
	store := boltStore{bucket: []byte(config.Bucket), open: sync.OnceValues(func() (*bbolt.DB, error) {
		return bbolt.Open(string(config.Path), 0o600, &bbolt.Options{Timeout: time.Second})
	})}
	return connector.FromStore(store, env, connector.StoreOptions{Address: "bolt " + string(config.Path) + " " + config.Bucket})
}

func (s boltStore) Get(_ context.Context, key string) (value []byte, found bool, err error) {
	db, err := s.open()
	if err != nil {
		return nil, false, err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket(s.bucket); bucket != nil {
			value = bytes.Clone(bucket.Get([]byte(key)))
		}
		return nil
	})
	return value, value != nil, err
}

func (s boltStore) Put(_ context.Context, key string, value []byte) error {
	return s.update(func(bucket *bbolt.Bucket) error { return bucket.Put([]byte(key), value) })
}

func (s boltStore) Delete(_ context.Context, key string) error {
	return s.update(func(bucket *bbolt.Bucket) error { return bucket.Delete([]byte(key)) })
}

func (s boltStore) update(change func(*bbolt.Bucket) error) error {
	db, err := s.open()
	if err != nil {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(s.bucket)
		if err != nil {
			return err
		}
		return change(bucket)
	})
}
