package compattest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// These tests write their own operations, since those of package client may ask
// for fields that an earlier release lacks.

// ask waits for an answer, since a coordinator that has just started may not lead yet.
func ask(t *testing.T, c *harness.Coordinator, operation string) (data any) {
	t.Helper()
	var err error
	c.Await("an answer to "+operation, func() bool {
		err = c.Client.Do(t.Context(), operation, nil, &data)
		return client.Code(err) != client.Unavailable
	})
	must(t, err)
	return data
}

// at follows keys into JSON objects, and gives nil where they lead nowhere.
func at(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func workerField(t *testing.T, c *harness.Coordinator, authority, field string) any {
	t.Helper()
	return at(ask(t, c, `{ worker(authority: "`+authority+`") { `+field+` } }`), "worker", field)
}

func awaitField(t *testing.T, c *harness.Coordinator, authority, field string, want any) {
	t.Helper()
	c.Await(authority+" to have the wanted "+field, func() bool { return workerField(t, c, authority, field) == want })
}

// refresh returns once all that the stores hold has been judged and committed.
func refresh(t *testing.T, c *harness.Coordinator) {
	t.Helper()
	ask(t, c, `mutation { refreshDiscovery(force: true) { added } }`)
}

func awaitLeading(t *testing.T, c *harness.Coordinator) {
	t.Helper()
	c.Await("the coordinator to lead", func() bool {
		return at(ask(t, c, `{ discoveryStatus { leader } }`), "discoveryStatus", "leader") == true
	})
	refresh(t, c)
}

func eventCursor(t *testing.T, c *harness.Coordinator) string {
	t.Helper()
	return at(ask(t, c, `{ workers(first: 1) { eventCursor } }`), "workers", "eventCursor").(string)
}

// unpromised are fields that move with the clock, or are prose for people.
var unpromised = []string{"availability", "statusExplanation", "message"}

// everyField selects all that schema has of a type, except the named fields and
// types, what leads back to the type, and what needs an argument.
func everyField(schema *ast.Schema, typeName string, except ...string) string {
	if schema.Types[typeName].IsLeafType() {
		return ""
	}
	selected := []string{"__typename"}
	except = append(slices.Clip(except), typeName)
	for _, field := range schema.Types[typeName].Fields {
		left := slices.Contains(unpromised, field.Name) || slices.Contains(except, field.Name) || slices.Contains(except, field.Type.Name())
		if !left && !slices.ContainsFunc(field.Arguments, isRequired) {
			selected = append(selected, field.Name+everyField(schema, field.Type.Name(), except...))
		}
	}
	return "{ " + strings.Join(selected, " ") + " }"
}

// send is [harness.Send], but waits for a listener.
func send(t *testing.T, method, url, body string, headers ...string) (r harness.Reply) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
	defer cancel()
	var err error
	adaptertest.Eventually(t, "an answer to "+method+" "+url, func() bool {
		r, err = harness.Send(ctx, method, url, body, headers...)
		return r.Status != 0
	})
	must(t, err)
	return r
}

// call sends a request with the secret, which must succeed, and returns its JSON.
func call(t *testing.T, method, url, body string, headers ...string) any {
	t.Helper()
	r := send(t, method, url, body, append(headers, "X-BackendAI-Token", harness.Secret)...)
	if r.Status != http.StatusOK {
		t.Fatalf("%s %s = %d %s", method, url, r.Status, r.Body)
	}
	return decode(t, r.Body)
}
