package kv

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// MigrationState is what one run hands on to the next. It is stored inside the latest Run.
// Change it only through the methods in this file, each of which says who calls it.
type MigrationState struct {
	// Identity and Addresses bind tracking to the definition that made it.
	Identity  string             `json:"identity,omitzero"`
	Addresses map[string]Address `json:"addresses,omitempty"`
	// Spent is the last rollback command that must not be served any more.
	Spent CommandPosition `json:"spent,omitzero"`
	// Generation counts the times that a destination was found emptied. All earlier versions
	// and outputs are void, however many runs it takes to write them again.
	Generation int `json:"generation,omitzero"`
	// Skipped is how many items `where` left out in the last complete scan.
	Skipped int `json:"skipped,omitzero"`
	// Scan is the last scan that finished, and Progress one that began later.
	Scan     *Scan     `json:"scan,omitzero"`
	Progress *Progress `json:"progress,omitzero"`
	// ReadToEnd says that no scan has begun since Scan, and that nothing was undone or lost.
	ReadToEnd bool `json:"read_to_end,omitzero"`
	// Fields holds, by their jq, the fields that the mapping reads and the source is known to have.
	Fields map[string]Share `json:"fields,omitempty"`
	// KeysChanged is the last run that may have deleted or changed keys, so that referrers are mapped again.
	KeysChanged int `json:"upset,omitzero"`
	// Vacant holds, by destination, the ranges of auto-increment keys that no record had when the migration began to create.
	Vacant map[string][][2]int64 `json:"vacant,omitempty"`
	// Importing says that tracking is only part of an export.
	Importing bool `json:"importing,omitzero"`
}

// An Address is where a destination was. It is compared by hash, and shown redacted.
type Address struct {
	Hash  item.Hash `json:"hash"`
	Shown string    `json:"shown"`
	// Absences holds the signatures of the destination's own "not found" answers.
	Absences []string `json:"absences,omitempty"`
}

// MaxAbsences bounds Address.Absences, for an API whose every "not found" is different.
const MaxAbsences = 8

// Changes that a leader makes before the first batch, in coord.

// Bind ties tracking to an identity expression and to the destinations' addresses.
func (s *MigrationState) Bind(identity string, addresses map[string]Address) {
	s.Identity, s.Addresses = identity, addresses
}

// NextGeneration voids every version, once a forced run has found a destination emptied.
func (s *MigrationState) NextGeneration() { s.Generation, s.ReadToEnd = s.Generation+1, false }

// SetVacant records which auto-increment keys no record has.
func (s *MigrationState) SetVacant(ranges map[string][][2]int64) { s.Vacant = ranges }

// BeginRun voids what the run will make untrue of earlier scans.
func (s *MigrationState) BeginRun(run *Run) {
	undoes := run.Kind == Rollback || run.Kind == Forget
	if undoes || run.Force {
		s.NoteKeysChanged(run.Number)
	}
	switch {
	case run.Whole || run.Kind == Forget:
		s.Scan, s.Progress, s.Fields = nil, nil, nil
	case undoes && s.Scan != nil:
		// The mark is void, but dependents may still run.
		s.FinishScan(&Scan{})
	case undoes:
		s.Progress = nil
	}
	s.ReadToEnd = s.ReadToEnd && !undoes && !run.Scans
}

// NoteKeysChanged must be stored before a run deletes or changes keys. Besides BeginRun,
// a repair of lost records calls it, and so does a prune in discover.
func (s *MigrationState) NoteKeysChanged(run int) { s.KeysChanged = run }

// Changes that the discoverer makes as it scans, in discover or through its leader.

// DropStaleScans voids a mark and a resume point that were made under another basis, or while a
// reference was missing that may have arrived since. It reports whether it changed anything.
//
// log is that of the follower whose run this is, or zero. Any other run may write rows from before the changes that a follower has applied.
func (s *MigrationState) DropStaleScans(basis, arrivals, log item.Hash) (changed bool) {
	if s.Scan != nil && s.Scan.Followed != (item.Hash{}) && s.Scan.Followed != log {
		s.Scan, changed = &Scan{}, true
	}
	stale := func(scan Scan) bool {
		return scan.Basis != basis || scan.Arrivals != item.Hash{} && scan.Arrivals != arrivals
	}
	if s.Scan != nil && (s.Scan.Mark != nil || s.Scan.Followed != item.Hash{}) && stale(*s.Scan) {
		s.Scan, changed = &Scan{}, true
	}
	if s.Progress != nil && stale(s.Progress.Scan) {
		s.Progress, changed = nil, true
	}
	if s.ReadToEnd && log != (item.Hash{}) && !s.IsFollowedBy(log) {
		// The run has to scan, even if it was opened for a few changes.
		s.ReadToEnd, changed = false, true
	}
	return changed
}

// DropJoinDigest makes the next incremental scan start from the beginning, once a joined source has changed.
func (s *MigrationState) DropJoinDigest() {
	if s.Scan != nil {
		s.Scan.Joined = item.Hash{}
	}
}

// SaveProgress records where the next run starts if this one dies.
func (s *MigrationState) SaveProgress(progress *Progress) { s.Progress = progress }

// AllowDependents records that the source was read to its end, and leaves the mark where it was.
func (s *MigrationState) AllowDependents() {
	if s.Scan == nil {
		s.Scan = &Scan{}
	}
}

// FinishScan records a scan all of whose items are settled. Whoever closes the run calls it too.
func (s *MigrationState) FinishScan(scan *Scan) { s.Scan, s.Progress, s.ReadToEnd = scan, nil, true }

// SetArrivals records that a follower's window has given some ref its default.
func (s *MigrationState) SetArrivals(arrivals item.Hash) {
	if s.Scan != nil {
		s.Scan.Arrivals = arrivals
	}
}

// IsFollowedBy reports whether a log has every change since the last scan.
func (s *MigrationState) IsFollowedBy(log item.Hash) bool {
	return s.Scan != nil && s.Scan.Followed == log && log != item.Hash{}
}

// SetFields records the fields that later scans may expect.
func (s *MigrationState) SetFields(shares map[string]Share) { s.Fields = shares }

// SetSkipped records, as a run is sealed, the count that `status` shows.
func (s *MigrationState) SetSkipped(n int) { s.Skipped = n }

// Changes that any process may make.

// AddAbsence remembers the signature of a destination's own "not found", once a replica has confirmed it.
func (s *MigrationState) AddAbsence(destination, signature string) {
	address, bound := s.Addresses[destination]
	if !bound || slices.Contains(address.Absences, signature) {
		return
	}
	dropped := max(len(address.Absences)-MaxAbsences+1, 0)
	address.Absences = append(address.Absences[dropped:], signature)
	s.Addresses[destination] = address
}

// SpendCommands refuses the rollback commands up to a position from now on. It is called when a
// command's run is done or stopped by hand, and when a run that writes opens.
func (s *MigrationState) SpendCommands(through CommandPosition) { s.Spent = through }

// Changes that an import makes, in transfer.

// BeginImport refuses all other runs until FinishImport. A run that replaces a damaged bucket calls it too.
func (s *MigrationState) BeginImport() { s.Importing = true }

// Import takes over the state of an export, and begins the import if nothing has yet.
func (s *MigrationState) Import(exported MigrationState) {
	// Commands are numbered by the stream in which they are.
	exported.Spent = s.Spent
	*s = exported
	if s.Scan != nil {
		// A follower's log may have moved on since the export.
		s.Scan.Followed = item.Hash{}
	}
	s.BeginImport()
}

// FinishImport says that tracking is complete again. `forget` calls it too.
func (s *MigrationState) FinishImport() { s.Importing = false }

// A Scan is a reading of the source that reached its end, with every item settled.
type Scan struct {
	// Mark is the high-water mark of an incremental migration.
	Mark jsontext.Value `json:"mark,omitzero"`
	// Basis is a hash of all that could change the record of an item below the mark.
	Basis item.Hash `json:"basis,omitzero"`
	// Arrivals is set if some ref took its default. It changes when the item that was missing may have arrived.
	Arrivals item.Hash `json:"arrivals,omitzero"`
	// Joined is the digest of the joined sources that an incremental migration reads whole.
	Joined item.Hash `json:"joined,omitzero"`
	Gaps   *Gaps     `json:"gaps,omitzero"`
	// Followed stands for the log that has every change since the scan began, if one has.
	Followed item.Hash `json:"followed,omitzero"`
}

// Gaps says which numbers are missing below a mark that is a counter, since their rows may still be committed.
type Gaps struct {
	// Whole is the number up to which no missing one is waited for.
	Whole int64 `json:"whole"`
	// Below is what the mark was at the time when the missing numbers were Noticed.
	Below   int64     `json:"below,omitzero"`
	Noticed time.Time `json:"noticed,omitzero"`
}

// A Share says how many items had a field.
type Share string

// The shares that a later scan may expect.
const (
	InAll  Share = "all"
	InSome Share = "some"
)

// A Progress is how far an unfinished scan has come.
type Progress struct {
	// Scan holds the highest mark of the settled pages.
	Scan Scan `json:"scan"`
	// Run and Began are of the run that read the first page.
	Run    int            `json:"run"`
	Began  time.Time      `json:"began"`
	Since  jsontext.Value `json:"since,omitzero"`
	Update bool           `json:"update,omitzero"`
	Force  bool           `json:"force,omitzero"`
	// Resume is the source's token for the first page that is not settled, and Position the number of items before it.
	Resume   string `json:"resume,omitzero"`
	Position int    `json:"position,omitzero"`
}
