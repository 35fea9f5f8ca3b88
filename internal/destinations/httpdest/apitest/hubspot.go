package apitest

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Settings of a destination at the HubSpot model, as YAML with ${API} for its address.
const (
	HubSpot = `url: "${API}/contacts/{id}", body: '{properties: del(.id)}', record: '.properties + {id}', update: {method: PATCH}`
	// HubSpotFind leaves its brace open for more settings.
	HubSpotFind = `find: {url: "${API}/contacts/search", items: .results, ` +
		`body: '{filterGroups: [{filters: [{propertyName: "email", operator: "EQ", value: .email}]}]}'`
	HubSpotBatch = `batch: {size: 10,
		read: {url: "${API}/contacts/batch/read", body: '{inputs: .}', items: .results},
		create: {url: "${API}/contacts/batch/create", body: '{inputs: map({properties: .})}', items: .results},
		update: {url: "${API}/contacts/batch/update", body: '{inputs: map({id, properties: del(.id)})}', items: .results,
			errors: '[.errors[]? | {id: .context.ids[], message}]'},
		delete: {url: "${API}/contacts/batch/archive", body: '{inputs: .}'}}`
)

func wrap(record item.Object) item.Object {
	properties := maps.Clone(record)
	delete(properties, "id")
	return item.Object{"id": record["id"], "properties": properties, "archived": false}
}

func propertiesOf(input item.Object) item.Object {
	properties, _ := input["properties"].(item.Object)
	if email, ok := properties["email"].(string); ok {
		properties["email"] = strings.ToLower(email)
	}
	return properties
}

// serveHubSpot serves contacts whose fields are wrapped in `properties`, with addresses in lower case.
// One invalid input fails a whole batch; replies are unordered, and are 207 where records are missing.
func (a *API) serveHubSpot() {
	invalid := item.Object{"status": "error", "category": "VALIDATION_ERROR", "message": "Property values were not valid"}
	a.handle("POST /contacts", func(_ *http.Request, body item.Object) (int, any) {
		return http.StatusCreated, wrap(a.store(a.nextID(), propertiesOf(body)))
	})
	a.handle("/contacts/{id}", func(r *http.Request, body item.Object) (int, any) {
		switch id := r.PathValue("id"); {
		case r.Method == http.MethodDelete:
			delete(a.records, id)
			return http.StatusNoContent, nil
		case a.records[id] == nil:
			return http.StatusNotFound, nil
		case r.Method == http.MethodPut:
			return http.StatusMethodNotAllowed, nil
		default:
			return http.StatusOK, wrap(a.store(id, propertiesOf(body)))
		}
	})
	a.handle("POST /contacts/search", func(_ *http.Request, body item.Object) (int, any) {
		sought := objects(objects(body["filterGroups"])[0]["filters"])[0]["value"].(string)
		results := a.where(func(email string) bool { return strings.EqualFold(email, sought) })
		for i, record := range objects(results) {
			results[i] = wrap(record)
		}
		return http.StatusOK, item.Object{"total": len(results), "results": results}
	})
	a.handle("POST /contacts/batch/{verb}", func(r *http.Request, body item.Object) (int, any) {
		inputs := objects(body["inputs"])
		if slices.ContainsFunc(inputs, func(input item.Object) bool { return propertiesOf(input)["name"] == Bad }) {
			return http.StatusBadRequest, invalid
		}
		return a.hubSpotBatch(r.PathValue("verb"), inputs)
	})
}

func (a *API) hubSpotBatch(verb string, inputs []item.Object) (int, any) {
	results, missing := []any{}, []any{}
	for _, input := range inputs {
		switch id := idOf(input); {
		case verb == "create":
			results = append(results, wrap(a.store(a.nextID(), propertiesOf(input))))
		case verb == "archive":
			delete(a.records, id)
		case a.records[id] == nil:
			missing = append(missing, id)
		default:
			results = append(results, wrap(a.store(id, propertiesOf(input))))
		}
	}
	slices.Reverse(results)
	reply := item.Object{"status": "COMPLETE", "results": results}
	switch {
	case verb == "archive":
		return http.StatusNoContent, nil
	case len(missing) == 0:
		return http.StatusOK, reply
	}
	reply["errors"] = []any{item.Object{
		"status": "error", "category": "OBJECT_NOT_FOUND", "message": "Could not get some contacts", "context": item.Object{"ids": missing},
	}}
	return http.StatusMultiStatus, reply
}
