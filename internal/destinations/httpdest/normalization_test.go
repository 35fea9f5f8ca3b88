package httpdest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/item"
)

// exactly is a find by the whole value, in its letter case.
const exactly = restCreate + `, find: {url: "${API}/v1/customers?email={email}", items: .data, consistent: true}`

func addressed(value string) request {
	create := person("ada")
	create.Match["email"], create.Record["email"] = value, value
	return create
}

func TestANormalizedValueIsNotTakenForAbsent(t *testing.T) {
	long := strings.Repeat("a", plainLength)
	for sent, stored := range map[string]string{
		"My_Page.html": "my_page-html", "a & b": "a &amp; b", "Bob@x.test": "bob@x.test", "ab1": "AB1", "555-1234": "5551234", "é": "e", "a ": "a", long + "a": long,
	} {
		r := newRig(t, exactly)
		r.Set(`{"id":1,"email":"` + stored + `"}`)
		r.read(keyed(`{"id":1}`))
		r.fails(r.trace(addressed(sent)), item.Ambiguous, true, "find")

		r.Next("POST /records", (*call).Drop)
		r.fails(r.write(addressed(sent))[0], item.Ambiguous, true, "find")
		assert.Len(t, r.All(), 1)
	}
}

func TestPlainValuesProveAbsenceAtOnce(t *testing.T) {
	r := newRig(t, exactly)
	for _, value := range []string{"17", "imported-17", "Ann.Lee+news@mail.example.test", "0f8fad5b-d9cb-469f-a165-70867728950e"} {
		assert.Equal(t, result{Done: true}, r.trace(addressed(value)), value)
	}
}

func TestOtherValuesProveAbsenceOnceTheirLikeWasKept(t *testing.T) {
	r := newRig(t, exactly)
	r.Set(`{"id":1,"email":"José & Co"}`)
	results := r.must(r.d.Trace(t.Context(), []request{addressed("Müller & Söhne"), addressed("José & Co")}))
	r.succeeds(results...)
	assert.Nil(t, results[0].Key)
}

func TestAFieldThatWasAlteredProvesNothing(t *testing.T) {
	r := newRig(t, exactly)
	r.Next("POST /records", func(c *call) {
		c.Text = `{"email":"ada2"}`
		c.Apply()
	})
	r.succeeds(r.write(addressed("ada"))...)
	r.fails(r.trace(addressed("bob")), item.Ambiguous, true, "has stored other values")
}

func TestExactSaysThatValuesAreStoredAsSent(t *testing.T) {
	r := newRig(t, restCreate+`, find: {url: "${API}/records", consistent: true, exact: true}`, byEmail)
	r.Set(`{"id":1,"email":"C++"}`)
	for _, value := range []string{"C#", "Größe (1).png", strings.Repeat("a", plainLength+1)} {
		assert.Equal(t, result{Done: true}, r.trace(addressed(value)), value)
		assert.Equal(t, result{Done: true}, r.read(addressed(value))[0], value)
	}
	r.fails(r.trace(addressed("c++ ")), item.Ambiguous, true, "differs only")

	r.Next("POST /records", func(c *call) {
		c.Text = `{"email":"ada2"}`
		c.Apply()
	})
	r.succeeds(r.write(addressed("ada"))...)
	r.fails(r.trace(addressed("bob")), item.Ambiguous, true, "has stored other values")
}
