package mongodb

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/jetferry/jetferry/connector"
)

const (
	// pageSize is the most documents in one reply.
	pageSize = 2000
	// refreshEvery is below the shortest life that a server can give an idle session, which is a minute.
	refreshEvery = 20 * time.Second
)

type source struct {
	*client
	env    connector.SourceEnv
	filter filter
}

// NewSource builds a source.
func NewSource(config SourceConfig, env connector.SourceEnv) (connector.Source, error) {
	c, err := newClient(config.Location)
	if err != nil {
		return nil, err
	}
	f, err := parseFilter(config.Filter, env.Role)
	if err != nil {
		return nil, fmt.Errorf("filter %w", err)
	}
	return &source{client: c, env: env, filter: f}, nil
}

func (s *source) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	query, err := bind(s.filter.query, q.Values)
	if err != nil {
		return connector.BadQuery(err)
	}
	var emitErr error
	err = s.scan(ctx, query, func(row connector.Row) error {
		emitErr = emit(row)
		return emitErr
	})
	if err == nil || emitErr != nil {
		return emitErr
	}
	return fmt.Errorf("%s: %w", s, err)
}

// scan reads in the order of _id, which no update changes.
func (s *source) scan(ctx context.Context, query bson.D, emit func(connector.Row) error) error {
	collection, err := s.collection(ctx)
	if err != nil {
		return err
	}
	twins, err := s.newTwinFinder(ctx, collection)
	if err != nil {
		return err
	}
	session, err := collection.Database().Client().StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	defer keepAlive(ctx, collection.Database(), session.ID())()
	settings := options.Find().SetSort(one(idField, 1)).SetAllowDiskUse(true).SetBatchSize(pageSize)
	cursor, err := collection.Find(mongo.NewSessionContext(ctx, session), query, settings)
	if err != nil {
		return err
	}
	defer closeCursor(ctx, cursor)
	name, count := s.String(), 0
	for cursor.Next(ctx) {
		count++
		row := rowOf(cursor.Current, s.env.Typed)
		row.At = connector.Position{Name: name, Index: count}
		twins.check(&row, cursor.Current)
		if err := emit(row); err != nil {
			return err
		}
		if s.env.Role == connector.MainSource && cursor.RemainingBatchLength() == 0 {
			if err := emit(connector.Row{PageEnd: true}); err != nil {
				return err
			}
		}
	}
	if err := cursor.Err(); err != nil || count > 0 {
		return err
	}
	return s.checkExists(ctx, collection.Database())
}

// closeCursor frees the server's cursor even after a cancellation.
func closeCursor(ctx context.Context, cursor *mongo.Cursor) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
	defer cancel()
	_ = cursor.Close(ctx)
}

// keepAlive refreshes a session until stop is called. The server keeps an idle cursor for as long as its session.
func keepAlive(ctx context.Context, database *mongo.Database, session bson.Raw) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(refreshEvery):
				// If the session is lost, the cursor reports it.
				_ = database.RunCommand(ctx, one("refreshSessions", bson.A{session}))
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// checkExists is needed since the server reads a missing collection as an empty one.
func (s *source) checkExists(ctx context.Context, database *mongo.Database) error {
	names, err := database.ListCollectionNames(ctx, one("name", s.Collection), options.ListCollections().SetAuthorizedCollections(true))
	if err == nil && len(names) == 0 {
		return fmt.Errorf("it does not exist in the database %q; check `collection`, and the database in `url`", database.Name())
	}
	return err
}

// A twinFinder finds documents that differ only in the type of their _id, such as an ObjectId and its hex.
// Their JSON is the same, so the engine would pass over the second as a repeat. A nil one finds none.
type twinFinder struct {
	// lastType is that of the highest _id. Documents of that type come last, and need not be remembered.
	lastType bson.Type
	seen     map[[sha256.Size]byte]bson.Type
}

// newTwinFinder gives nil unless the collection's ids have several types.
func (s *source) newTwinFinder(ctx context.Context, collection *mongo.Collection) (*twinFinder, error) {
	if s.env.Role != connector.MainSource {
		return nil, nil
	}
	var ends []bson.RawValue
	for _, direction := range []int{1, -1} {
		end, err := collection.FindOne(ctx, bson.D{}, options.FindOne().SetSort(one(idField, direction)).SetProjection(one(idField, 1))).Raw()
		if errors.Is(err, mongo.ErrNoDocuments) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		ends = append(ends, end.Lookup(idField))
	}
	if ends[0].Type == ends[1].Type || ends[0].IsNumber() && ends[1].IsNumber() {
		return nil, nil
	}
	return &twinFinder{lastType: ends[1].Type, seen: map[[sha256.Size]byte]bson.Type{}}, nil
}

func (f *twinFinder) check(row *connector.Row, document bson.Raw) {
	if f == nil || row.Err != nil {
		return
	}
	text, err := connector.Encode(row.Value)
	if err != nil {
		return
	}
	id, hash := document.Lookup(idField), sha256.Sum256(text)
	if earlier, seen := f.seen[hash]; seen && earlier != id.Type {
		row.Err = connector.Fail(connector.Invalid, "%s: the document with the _id %s is the same as one whose _id is that value as %s, so no identity tells them apart; "+
			"delete one, or read each type in a migration of its own, with $type in `filter`", row.At, id, earlier)
	} else if id.Type != f.lastType {
		f.seen[hash] = id.Type
	}
}
