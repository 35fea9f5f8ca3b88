package ui

import (
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/secret"
)

// An httpError is an error with the status that it is answered with. Any other error gets 502.
type httpError struct {
	status int
	error
}

// An unredacted string is a name or an ID that the page sends back, so it must arrive unchanged.
type unredacted string

// redactStrings takes the secrets out of every value of type string.
var redactStrings = json.WithMarshalers(json.MarshalFunc(func(text string) ([]byte, error) {
	return json.Marshal(secret.Redact(text), jsontext.AllowInvalidUTF8(true))
}))

// jsonHandler answers with what handle gives, or with its error.
func jsonHandler[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := handle(r)
		if known, ok := errors.AsType[httpError](err); ok {
			writeError(w, known.status, known.Error())
		} else if err != nil {
			writeError(w, http.StatusBadGateway, err.Error())
		} else {
			writeJSON(w, http.StatusOK, value)
		}
	}
}

// migrationHandler is jsonHandler for the migration that the path names.
func migrationHandler[T any](d *Dashboard, handle func(*http.Request, *migration) (T, error)) http.HandlerFunc {
	return jsonHandler(func(r *http.Request) (none T, _ error) {
		for _, m := range d.migrations {
			if m.Name == r.PathValue("name") {
				return handle(r, m)
			}
		}
		return none, httpError{http.StatusNotFound, errors.New("the definition has no such migration")}
	})
}

// readBody reads what a button sent.
func readBody[T any](r *http.Request) (body T, err error) {
	if err := json.UnmarshalRead(io.LimitReader(r.Body, 4<<10), &body, json.RejectUnknownMembers(true)); err != nil {
		return body, httpError{http.StatusBadRequest, err}
	}
	return body, nil
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, redactStrings) // It fails only if the page has gone.
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, struct {
		Error string `json:"error"`
	}{message})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
