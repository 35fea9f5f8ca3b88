package tracking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/item"
)

// field gives a record whose field f has a JSON value, or lacks it for "".
func field(t *testing.T, text string) item.Object {
	if text == "" {
		return item.Object{}
	}
	return object(t, `{"f":`+text+`}`)
}

func object(t *testing.T, text string) item.Object {
	v, err := item.Decode([]byte(text))
	require.NoError(t, err)
	return v.(item.Object)
}

const asSent Effect = 0

func verdictOn(r *Record, w Write) Effect {
	if Shows(w.Stored, "f", w.Sent["f"]) {
		return asSent
	}
	return r.NoteDifference(w, "f")
}

func TestBeforeSentAndStored(t *testing.T) {
	for _, c := range []struct {
		before, sent, stored string
		write, restore       Effect
	}{
		{`"a"`, `"b"`, `"b"`, asSent, asSent},
		{``, `"7.50"`, `7.5`, asSent, asSent},
		{``, `"true"`, `true`, asSent, asSent},
		{``, `false`, ``, asSent, asSent},
		{`"a"`, `null`, `""`, asSent, asSent},
		{``, `"2020-01-01T01:00:00+01:00"`, `"2020-01-01T00:00:00.000Z"`, asSent, asSent},
		{``, `{"a":1}`, `{"a":1,"b":false}`, asSent, asSent},

		{`"a"`, `"b"`, `"a"`, Ignored, Ignored},
		{``, `"b"`, ``, Ignored, Ignored},
		{`"a"`, `"b"`, `null`, Ignored, Ignored},
		{`"a"`, `null`, `"a"`, Ignored, Ignored},
		{`true`, `false`, `true`, Ignored, Ignored},
		{`15`, `1.5`, `15`, Ignored, Ignored},
		{`"A+"`, `"A-"`, `"A+"`, Ignored, Ignored},
		{`"C++"`, `"C#"`, `"C++"`, Ignored, Ignored},
		{`"$5"`, `"€5"`, `"$5"`, Ignored, Ignored},
		{`"10.1.11.1"`, `"10.11.1.1"`, `"10.1.11.1"`, Ignored, Ignored},
		{`"a.b@x.com"`, `"ab@x.com"`, `"a.b@x.com"`, Ignored, Ignored},
		{`10`, `10.4`, `10`, Ignored, Ignored},
		{`"2020-01-01"`, `"2020-01-02T10:00:00Z"`, `"2020-01-01"`, Ignored, Ignored},
		{`5`, `-5`, `5`, Ignored, Ignored},
		{`"Ann Lee"`, `"Ann"`, `"Ann Lee"`, Ignored, Ignored},
		{`{"a":1}`, `{}`, `{"a":1}`, Ignored, Ignored},
		{`[1,2]`, `[1]`, `[1,2]`, Ignored, Ignored},
		{`[{"id":1,"exclusive":true}]`, `[2]`, `[{"id":1,"exclusive":true}]`, Ignored, Ignored},
		{`{"rendered":"Ours"}`, `{"rendered":"Theirs"}`, `{"rendered":"Ours"}`, Ignored, Ignored},

		{``, `"Ann"`, `"MASKED"`, Altered, Ignored},
		{`"BOB"`, `"Ann"`, `"ANN"`, Altered, Altered},
		{`"ANN"`, `"Ann"`, `"ANN"`, Altered, Ignored},
		{`[1]`, `[2,9]`, `[9,2]`, Altered, Altered},
		{``, `{"a":1}`, `{"a":1,"b":2}`, Altered, Altered},
		{`"+14155520037"`, `"(415) 552-0037"`, `"+14155520037"`, Altered, Ignored},
		{`"1991-03-14"`, `"03/14/1991"`, `"1991-03-14"`, Altered, Ignored},
		{`"1991-03-14"`, `"1991-03-14T10:00:00Z"`, `"1991-03-14"`, Altered, Ignored},
		{`1.24`, `1.236`, `1.24`, Altered, Ignored},
		{`"Jose"`, `" José "`, `"Jose"`, Altered, Ignored},
		{``, `"007"`, `7`, Altered, Altered},
		{`"my_page-html"`, `"My_Page.html"`, `"my_page-html"`, Altered, Ignored},
		{`{"rendered":"<p>A &amp; B</p>\n"}`, `"A & B"`, `{"rendered":"<p>A &amp; B</p>\n"}`, Altered, Ignored},
	} {
		w := Write{Before: field(t, c.before), Sent: field(t, c.sent), Stored: field(t, c.stored)}
		assert.Equal(t, c.write, verdictOn(&Record{}, w), "write %v", c)
		w.Restores = true
		assert.Equal(t, c.restore, verdictOn(&Record{}, w), "restore %v", c)
	}
}

func TestAValueThatWasAlteredMayBeSentAgain(t *testing.T) {
	r := &Record{}
	stored := field(t, `"local:1234"`)
	assert.Equal(t, Altered, verdictOn(r, Write{Sent: field(t, `"555 1234"`), Stored: stored}))
	assert.Equal(t, Altered, verdictOn(r, Write{Before: stored, Sent: field(t, `"555-1234"`), Stored: stored}))
	assert.Equal(t, Altered, verdictOn(r, Write{Before: stored, Sent: field(t, `"555 0000"`), Stored: field(t, `"local:0000"`)}))
	// That write is rolled back, and the first value is sent again.
	assert.Equal(t, Altered, verdictOn(r, Write{Before: stored, Sent: field(t, `"555 1234"`), Stored: stored}))
	edited := field(t, `"+4900"`)
	assert.Equal(t, Ignored, verdictOn(r, Write{Before: edited, Sent: field(t, `"555 1234"`), Stored: edited}))
	for range 2 {
		assert.Equal(t, Ignored, verdictOn(r, Write{Before: stored, Sent: field(t, `"555 9999"`), Stored: stored}))
	}
}

func TestForceAcceptsAnAlteredRestoreButNoIgnoredOne(t *testing.T) {
	w := Write{Before: field(t, `"ours"`), Sent: field(t, `"theirs"`), Stored: field(t, `"stamped"`), Restores: true}
	r := &Record{}
	assert.Equal(t, Ignored, verdictOn(r, w))
	w.Before, w.Force = w.Stored, true
	assert.Equal(t, Altered, verdictOn(r, w))
	assert.Equal(t, Ignored, verdictOn(&Record{}, w))
}

func written(record item.Object) *Record {
	r := &Record{State: Written}
	for name := range record {
		r.Accept(name, FieldHash(record, name))
	}
	return r
}

func TestAWriteInDoubtIsRecognisedThoughAltered(t *testing.T) {
	r := written(field(t, `[1]`))
	assert.Equal(t, []string{"f"}, r.Edited(field(t, `[9,2]`)))
	r.State, r.Sending = Updating, []byte(`{"f":[2,9]}`)
	assert.Empty(t, r.Edited(field(t, `[9,2]`)))
	assert.Equal(t, []string{"f"}, r.Edited(field(t, `[9,2,3]`)))
}

func TestAWriteInDoubtIsRecognisedInAFieldThatIsAlteredBeyondRecognition(t *testing.T) {
	r := written(object(t, `{"code":"#1","name":"a"}`))
	r.State, r.Sending = Updating, []byte(`{"code":"two","name":"b"}`)
	landed, edited := object(t, `{"code":"#2","name":"b"}`), object(t, `{"code":"#2","name":"a"}`)
	assert.Equal(t, []string{"code"}, r.Edited(landed))
	r.NoteOpaque("code")
	assert.Empty(t, r.Edited(landed))
	assert.Equal(t, []string{"code"}, r.Edited(edited))
}

func TestAnotherViewShowsOnlyRealEdits(t *testing.T) {
	r := written(field(t, `[9,2]`))
	assert.Empty(t, r.EditedIn(field(t, `"2,9"`), object(t, `{"data":{"f":[9,2]}}`)))
	assert.Equal(t, []string{"f"}, r.EditedIn(field(t, `"2,3"`), object(t, `{"data":{"f":[3,2]}}`)))
}

func TestWhatCountsAsFilledIn(t *testing.T) {
	r := written(field(t, `1`))
	assert.Empty(t, r.FilledIn(object(t, `{"f":1,"note":"x"}`)), "nothing is known of how it was made")
	r.NoteFilled(Write{Sent: field(t, `1`), Stored: object(t, `{"f":1,"views":0,"note":null,"tags":[],"updated_at":null,"paid_at":null}`)})
	assert.Empty(t, r.FilledIn(object(t, `{"f":1,"views":7,"note":"","updated_at":"2020-01-01 10:00:00"}`)))
	assert.Equal(t, []string{"new", "note", "paid_at", "tags"}, r.FilledIn(object(t, `{"f":1,"note":"x","tags":[1],"new":false,"paid_at":"2020-01-01"}`)))

	// Writing over what someone filled in does not make it ours.
	require.NoError(t, r.Save(object(t, `{"f":1,"note":"x","views":7}`), object(t, `{"f":2,"note":"y","views":1}`)))
	r.Accept("note", 1)
	r.Accept("views", 1)
	assert.Equal(t, []string{"note"}, r.FilledIn(object(t, `{"f":2,"note":"y","views":1}`)))
	assert.True(t, r.Original([]string{"f", "note"}).ShownBy(object(t, `{"note":"x"}`)))
}

func TestWhatCouldNotBeRestored(t *testing.T) {
	for _, c := range []struct{ sent, read, reply, why string }{
		{`"a"`, `{"rendered":"b"}`, ``, "reads as"},
		{`[1]`, `[{"id":2}]`, ``, "reads as"},
		{`"a"`, `null`, `{"rendered":"b"}`, "gives null"},
		{`"a"`, `"It&#8217;s"`, `{"rendered":"It&#8217;s"}`, "HTML"},
		{`"a"`, `"b"`, `{"rendered":"b"}`, ""},
		{`"a"`, `"<p>b</p>"`, `{"raw":"<p>b</p>","rendered":"<p>b</p>"}`, ""},
		{`"a"`, `"b & c"`, `{"raw":"b & c","rendered":"b &amp; c"}`, ""},
		{`{"a":1}`, `{"a":2}`, ``, ""},
		{`"a"`, `null`, `null`, ""},
		{`"a"`, ``, `"ok"`, ""},
	} {
		why := Unrestorable("f", field(t, c.sent)["f"], field(t, c.read), item.Object{"data": field(t, c.reply)})
		assert.Contains(t, why, c.why, c)
		assert.Equal(t, c.why == "", why == "", c)
	}
}
