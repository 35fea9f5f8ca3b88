package tracking

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// A Record is what is known of one record that was written for an item.
type Record struct {
	Destination string `json:"destination"`
	// While Create is set, Key is absent, or that of an earlier record that is gone.
	Key    jsontext.Value `json:"key,omitzero"`
	Create *OpenCreate    `json:"create,omitzero"`
	// Matches holds the values of the `match` fields; several only while in doubt.
	Matches []jsontext.Value `json:"matches,omitempty"`
	// Sent hashes the confirmed output. It decides whether to write.
	Sent item.Hash `json:"sent,omitzero"`
	// Fields decides what is a conflict.
	Fields Fields `json:"fields,omitempty"`
	// Altered says, for each field that was stored as something else, which values became what.
	Altered Fields `json:"altered,omitempty"`
	// Opaque lists the fields whose stored form cannot be told from what is sent. A record in doubt also lists those of other records.
	Opaque []string `json:"opaque,omitempty"`
	// Filled lists the fields that the destination filled by itself in a record that jetferry made.
	// It is nil if that is not known, as in all that the first release wrote.
	Filled []string `json:"filled,omitzero"`
	// View identifies the settings under which the record was read, unless they are the defaults.
	View string `json:"view,omitzero"`
	// Linked says that the item has not written the record, and only refers to it. Before is then empty.
	Linked bool `json:"linked,omitzero"`
	// Remembered holds the fields that `remember` lists, and Revised is the last run that changed them.
	Remembered jsontext.Value `json:"remembered,omitzero"`
	Revised    int            `json:"revised,omitzero"`
	// Task names the work that the destination has accepted for the request in doubt, and may not have finished.
	Task string `json:"task,omitzero"`
	// Receipt identifies the bytes that the latest write fetched, so that a later run can ask whether they have changed.
	Receipt string `json:"receipt,omitzero"`
	// Ignored lists the fields that the latest write should have changed, and did not.
	Ignored []string `json:"dropped,omitempty"`
	// Displaced holds what a record that jetferry made had in fields that it came to write later.
	Displaced *Image `json:"displaced,omitzero"`
	// Before holds each field as it was until first written. It is nil if jetferry made the record.
	Before *Image `json:"before,omitzero"`
	// Previous holds the fields as they were until the latest change.
	Previous *Image `json:"previous,omitzero"`
	// Referred is what the item referred to until then, where that change made it refer to other items.
	Referred *References `json:"referred,omitzero"`
	// Unlinked holds the fields that have late references, as they are with those null.
	Unlinked *Image `json:"unlinked,omitzero"`
	// Runs lists the runs that wrote the record. A leading 0 stands for older ones.
	Runs []int `json:"runs"`
	// Since is the run that began the latest change, where it took several.
	Since int `json:"since,omitzero"`
	// Remade is the rollback that made the record again after a prune, which may have given it a new key.
	Remade int `json:"remade,omitzero"`
	// Sending holds the fields of a write in doubt, by which it is recognised if the destination alters it.
	Sending jsontext.Value `json:"sending,omitzero"`
	// Absence, for a create in doubt, is the signature of the "not found" before it, if that had no witness.
	Absence string      `json:"absence,omitzero"`
	State   RecordState `json:"-"`
}

// References are an item's Refers and Uses.
type References struct {
	Refers []item.Identity `json:"refers,omitempty"`
	Uses   []string        `json:"uses,omitempty"`
}

// An OpenCreate is a request for a new record whose answer is not known, with all that it takes to find the record.
type OpenCreate struct {
	Token  string         `json:"token"`
	Sent   time.Time      `json:"sent"`
	Record jsontext.Value `json:"record"`
	// Replaces is the key of the item's old record, if that has the same match values.
	Replaces jsontext.Value `json:"replaces,omitzero"`
	// WriteFormat hashes the settings under which it was sent. Its token means nothing under others.
	WriteFormat item.Hash `json:"shape,omitzero"`
}

// Keyed gives a copy of a record in doubt, now that its key is known.
func (r *Record) Keyed(key item.Object) (_ *Record, err error) {
	keyed := *r
	if r.Create != nil {
		keyed.Sending = r.Create.Record
	}
	keyed.Create, keyed.Fields = nil, slices.Clone(r.Fields)
	keyed.Key, err = item.Encode(key)
	return &keyed, err
}

// LastRun is the run that wrote the record last.
func (r *Record) LastRun() int { return r.Runs[len(r.Runs)-1] }

// KeyedIn is the run in which the record got its key.
func (r *Record) KeyedIn() int { return max(r.Runs[0], r.Remade) }

// ChangedSince is the run that began the record's latest change.
func (r *Record) ChangedSince() int { return cmp.Or(r.Since, r.LastRun()) }

// AllOfRun reports whether to undo a run is to undo all that jetferry did to the record.
func (r *Record) AllOfRun(run int) bool { return r.LastRun() == run && r.ChangedSince() == r.Runs[0] }

// flags is how a record's state is stored. Some states have the same flags, and State tells those apart.
type flags struct {
	Doubt       bool        `json:"doubt,omitzero"`
	Undoing     bool        `json:"undoing,omitzero"`
	MayBeAbsent bool        `json:"may_be_absent,omitzero"`
	Released    bool        `json:"released,omitzero"`
	State       RecordState `json:"state,omitzero"`
}

// impliedStates gives the state that flags mean when no State is stored beside them.
var impliedStates = map[flags]RecordState{
	{}:                               Written,
	{Doubt: true}:                    Updating,
	{Doubt: true, MayBeAbsent: true}: Creating,
	{Doubt: true, Undoing: true}:     Restoring,
	{Doubt: true, Undoing: true, MayBeAbsent: true}: Deleting,
	{Released: true}:                    Returned,
	{Released: true, MayBeAbsent: true}: Removed,
}

func flagsOf(state RecordState) flags {
	f := flags{Doubt: state.InDoubt(), Undoing: state.Undoing(), MayBeAbsent: state.MayBeAbsent(), Released: !state.Held()}
	if impliedStates[f] != state {
		f.State = state
	}
	return f
}

// plainRecord is a Record without its methods, so that the struct tags apply.
type plainRecord Record

type storedRecord struct {
	*plainRecord
	flags
}

// MarshalJSONTo implements json.MarshalerTo.
func (r *Record) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, storedRecord{(*plainRecord)(r), flagsOf(r.State)})
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (r *Record) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	s := storedRecord{plainRecord: (*plainRecord)(r)}
	if err := json.UnmarshalDecode(decoder, &s); err != nil {
		return err
	}
	r.State = cmp.Or(s.flags.State, impliedStates[s.flags])
	if r.State == Untracked {
		return fmt.Errorf("a record has the unknown state %+v", s.flags)
	}
	return nil
}
