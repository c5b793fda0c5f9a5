package compattest

import (
	"context"
	"encoding/json"
	"io"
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

// thisBuild is the code under test.
const thisBuild harness.Program = ""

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

type reply struct {
	status      int
	contentType string
	body        string
}

// send waits for a listener. Its headers are name, value, name, value….
func send(t *testing.T, method, url, body string, headers ...string) (r reply) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
	defer cancel()
	adaptertest.Eventually(t, "an answer to "+method+" "+url, func() bool {
		request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Content-Type", "application/json")
		for header := range slices.Chunk(headers, 2) {
			request.Header.Set(header[0], header[1])
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		contentType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		r = reply{response.StatusCode, contentType, string(text)}
		return true
	})
	return r
}

// call sends a request with the secret, which must succeed, and returns its JSON.
func call(t *testing.T, method, url, body string, headers ...string) any {
	t.Helper()
	r := send(t, method, url, body, append(headers, "X-BackendAI-Token", harness.Secret)...)
	if r.status != http.StatusOK {
		t.Fatalf("%s %s = %d %s", method, url, r.status, r.body)
	}
	return decode(t, r.body)
}
