package kv

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
)

// Followers is all that is stored of a namespace's followers, in one value.
type Followers struct {
	V    format.Version `json:"v"`
	List []*Follower    `json:"list,omitempty"`
	// Halted gives, by migration, the kind of run that has stopped its follower. None follows it until that is lifted.
	Halted map[string]Kind `json:"halted,omitempty"`
}

// A Follower applies the changes of some migrations' sources. It outlives the processes that hold it.
type Follower struct {
	ID string `json:"id"`
	// Holder is the process that follows, which may have died. It is nil once that has ended.
	Holder *lease.Holder `json:"holder,omitzero"`
	// Reason says why it has ended, or what holds it up.
	Reason string `json:"reason,omitzero"`
	Prunes bool   `json:"prunes,omitzero"`
	// Copied says that the holder's first runs are done.
	Copied bool `json:"copied,omitzero"`
	// Members is by migration, and Logs by the name of what was made at the source.
	Members map[string]Member `json:"members,omitempty"`
	Logs    map[string]Log    `json:"logs,omitempty"`

	// Other processes set these. Asked rises with each `jetferry wait`.
	Paused   bool `json:"paused,omitzero"`
	Stopping bool `json:"stopping,omitzero"`
	Asked    int  `json:"asked,omitzero"`
	// Answer is the holder's to the latest wait that it has served.
	Answer Answer `json:"answer,omitzero"`
}

// A Member is a migration that is followed.
type Member struct {
	// Log is empty unless a log was opened for its table.
	Log string `json:"log,omitzero"`
	// Token is random, and stays the same for as long as that log gives every change of its rows. It is empty while it is polled.
	Token string `json:"token,omitzero"`
	// Run is its latest run when the log's position was stored. Tracking that is older lacks changes from before that position.
	Run int `json:"run,omitzero"`
	// Polled is when its latest finished poll began.
	Polled time.Time `json:"polled,omitzero"`
}

// A Log is how far the log of one database is applied.
type Log struct {
	// Address is a hash of where the database is, and Migration one whose source reaches it.
	Address   item.Hash `json:"address"`
	Migration string    `json:"migration"`
	// Drop is the statement that removes what was made there, if anything was.
	Drop     string `json:"drop,omitzero"`
	Position string `json:"position,omitzero"`
	// CaughtUp is the time up to which all commits are applied, or zero before the first copy has ended. LagMS is what the holder last measured.
	CaughtUp time.Time `json:"caught_up,omitzero"`
	LagMS    int64     `json:"lag_ms,omitzero"`
}

// An Answer says that all changes from before a wait are applied, as far as they can be.
type Answer struct {
	To int `json:"to"`
	// Unfinished counts, by migration, the items that are failed or pending all the same.
	Unfinished map[string]int `json:"unfinished,omitempty"`
	// BrokenKeys describes the foreign keys that do not hold.
	BrokenKeys string `json:"broken_keys,omitzero"`
}

// Of gives the follower that has a migration, or nil.
func (fs *Followers) Of(migration string) *Follower {
	for _, f := range fs.List {
		if _, has := f.Members[migration]; has {
			return f
		}
	}
	return nil
}

// Halt stops the follower of a migration for good, and reports whether there is one.
func (fs *Followers) Halt(migration string, by Kind) bool {
	if fs.Of(migration) == nil || fs.Halted[migration] != "" {
		return false
	}
	if fs.Halted == nil {
		fs.Halted = map[string]Kind{}
	}
	fs.Halted[migration] = by
	return true
}

// A FollowerStore holds a namespace's Followers. It is safe for concurrent use.
type FollowerStore struct{ note *broker.Large }

// OpenFollowers keeps them in the object store's stream, under a name that no migration can have.
func OpenFollowers(large *broker.Large) FollowerStore {
	return FollowerStore{large.For("all.followers")}
}

// Read gives the latest value.
func (s FollowerStore) Read(ctx context.Context) (*Followers, error) {
	fs := &Followers{}
	note, err := s.note.Note(ctx)
	return fs, errors.Join(err, note.Decode(fs))
}

// Update stores what change makes of the latest value, unless it reports no change, and gives the result. It may call change several times.
func (s FollowerStore) Update(ctx context.Context, change func(*Followers) (changed bool)) (fs *Followers, err error) {
	err = s.note.UpdateNote(ctx, func(old broker.Message) ([]byte, error) {
		fs = &Followers{}
		if err := old.Decode(fs); err != nil || !change(fs) {
			return nil, err
		}
		return json.Marshal(fs)
	})
	return fs, err
}
