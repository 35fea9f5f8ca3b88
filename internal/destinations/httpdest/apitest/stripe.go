package apitest

import (
	"net/http"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Stripe is the settings of a destination at the Stripe model, as YAML with ${API} for its address.
const Stripe = `url: "${API}/v1/customers/{id}", format: form, update: {method: POST}, ` +
	`outcome: 'if $method == "GET" and .deleted then "missing" else null end'`

// Fatal is the name for which the Stripe model stores a 500 under the token, having made nothing.
const Fatal = "fatal"

type storedReply struct {
	form   string
	status int
	body   any
}

func stripeError(kind, message string) item.Object {
	return item.Object{"error": item.Object{"type": kind, "message": message}}
}

// serveStripe serves customers under /v1: forms in and JSON out, replies stored by
// Idempotency-Key, and a deleted customer that can still be read.
func (a *API) serveStripe() {
	a.mux.HandleFunc("POST /v1/customers", func(w http.ResponseWriter, r *http.Request) {
		fields, token := parseForm(r), r.Header.Get("Idempotency-Key")
		reply := a.replies[token]
		switch {
		case reply != nil && reply.form != r.PostForm.Encode():
			reply = &storedReply{status: http.StatusBadRequest, body: stripeError("idempotency_error", "This key was first used with other parameters.")}
		case reply != nil:
			w.Header().Set("Idempotent-Replayed", "true")
		case fields["name"] == Bad || fields["id"] != nil:
			// A request that fails validation is not stored.
			reply = &storedReply{status: http.StatusBadRequest, body: stripeError("invalid_request_error", "Invalid parameter.")}
		default:
			reply = &storedReply{r.PostForm.Encode(), http.StatusInternalServerError, stripeError("api_error", "Something went wrong.")}
			if fields["name"] != Fatal {
				reply.status, reply.body = http.StatusOK, a.store("cus_"+a.nextID(), fields)
			}
			if token != "" {
				a.replies[token] = reply
			}
		}
		respond(w, reply.status, reply.body)
	})
	a.handle("GET /v1/customers", func(r *http.Request, _ item.Object) (int, any) {
		return http.StatusOK, item.Object{"has_more": false, "data": a.where(func(email string) bool { return email == r.URL.Query().Get("email") })}
	})
	a.mux.HandleFunc("/v1/customers/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, fields := r.PathValue("id"), parseForm(r)
		switch gone := (item.Object{"id": id, "deleted": true}); {
		case a.deleted[id] && r.Method == http.MethodGet:
			respond(w, http.StatusOK, gone)
		case a.records[id] == nil:
			respond(w, http.StatusNotFound, stripeError("invalid_request_error", "No such customer."))
		case r.Method == http.MethodDelete:
			delete(a.records, id)
			a.deleted[id] = true
			respond(w, http.StatusOK, gone)
		case fields["id"] != nil:
			respond(w, http.StatusBadRequest, stripeError("invalid_request_error", "Unknown parameter: id."))
		default:
			respond(w, http.StatusOK, a.store(id, fields))
		}
	})
}

// parseForm reads one level of brackets, and an empty value as null.
func parseForm(r *http.Request) item.Object {
	_ = r.ParseForm()
	fields := item.Object{}
	for name := range r.PostForm {
		var value any
		if text := r.PostForm.Get(name); text != "" {
			value = text
		}
		if outer, inner, nested := strings.Cut(strings.TrimSuffix(name, "]"), "["); nested {
			siblings, _ := fields[outer].(item.Object)
			if siblings == nil {
				siblings = item.Object{}
			}
			siblings[inner] = value
			name, value = outer, siblings
		}
		fields[name] = value
	}
	return fields
}
