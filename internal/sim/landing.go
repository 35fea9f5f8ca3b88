package sim

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// This file judges each write as it lands, since what is wrong with it may not show once its command has ended.

// createOnlyField is the field that the trait `create-only` adds.
const createOnlyField = "secret"

// A breach is a write that broke a rule. It is reported after its command, when its row may have got an exception.
type breach struct {
	rule        Rule
	key, format string
	args        []any
}

func (s *store) breach(rule Rule, key, format string, args ...any) {
	s.breaches = append(s.breaches, breach{rule, key, format, args})
}

func (w *world) checkBreaches(endedCommand) error {
	if len(w.store.breaches) == 0 {
		return nil
	}
	b := w.store.breaches[0]
	r := w.store.rows[b.key]
	if r == nil || r.exception == "" {
		r = w.rowHiddenWithException()
	}
	return violated(b.rule, r, b.format, b.args...)
}

// underWay is how things stood when the present command began.
type underWay struct {
	// ordered says that the command must keep the source's order.
	ordered bool
	// wanted has the mapped record of each item.
	wanted map[int]item.Object
	// rows has a copy of the row that each item had written.
	rows map[item.Identity]*row
	// stuck says that the order keeps some item from getting its key or its mail.
	stuck bool
	// inDoubt says that tracking had a request in doubt, or that the command is to meet a fault.
	inDoubt bool
	// late is set while a task of an earlier command lands.
	late bool
}

func (w *world) newUnderWay(step Step) underWay {
	u := underWay{wanted: map[int]item.Object{}, rows: map[item.Identity]*row{}}
	u.ordered = w.traits.has("ordered") && (step.Verb == "run" || step.Verb == "replay" && w.sourceSeen)
	u.inDoubt = step.has("fail", "lose", "die", "interrupt", "stop", "pause", "outage")
	for _, h := range w.tracking.all() {
		u.inDoubt = u.inDoubt || h.record.State.InDoubt()
		if r := w.store.rows[h.key]; r != nil && r.writer == h.item.Identity && !h.record.Linked {
			u.rows[r.writer] = r.clone()
		}
	}
	if !u.ordered {
		return u
	}
	for _, id := range w.source.ids() {
		u.wanted[id] = w.mapped(id)
	}
	u.stuck = w.orderIsStuck(u.wanted)
	return u
}

// judgeWrite is given the store that takes the write, which may be a transaction's, and the row as it is before. That is nil for a create.
func (w *world) judgeWrite(s *store, r *row, request connector.Request) {
	s.judgeExisting(r)
	s.judgeCreateOnly(r, request)
	s.judgeDouble(r, request)
	if !w.underWay.late {
		w.judgeOrder(s, r, request)
		w.judgeUpload(s, r, request)
	}
}

func (s *store) judgeCreateOnly(r *row, request connector.Request) {
	_, sent := request.Record[createOnlyField]
	switch {
	case !s.traits.has("create-only"):
	case r != nil && (sent || slices.Contains(request.Unset, createOnlyField)):
		s.breach(ruleSent, r.key(), "an update of the record %s has its create-only field", r.key())
	case r == nil && !sent:
		s.breach(ruleSent, s.keyOf(request.Key), "the create of item %s lacks its create-only field", request.Item)
	}
}
