package tracking

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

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
	if _, known := traits[r.State]; !known {
		return fmt.Errorf("a record has the unknown state %+v", s.flags)
	}
	return nil
}
