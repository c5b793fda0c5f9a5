package rest

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
)

//go:embed openapi.json.tmpl
var openAPITemplate string

func describe(w http.ResponseWriter, _ *http.Request) error {
	document, err := openAPIDocument()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", workerapi.ContentType)
	_, _ = w.Write(document) // fails only once the client has gone
	return nil
}

var openAPIDocument = sync.OnceValues(func() ([]byte, error) {
	openAPI, err := template.New("openapi").Funcs(template.FuncMap{"properties": properties}).Parse(openAPITemplate)
	if err != nil {
		return nil, err
	}
	var document bytes.Buffer
	err = openAPI.Execute(&document, map[string]any{"Spec": specwire.Fields, "State": workerapi.WorkerState{}, "Replies": map[string]any{
		"Slot": workerapi.Slot{}, "WorkerV1": workerV1{}, "Circuit": circuit{}, "DiscoveryStatus": discoveryStatus{}, "BackendStatus": backendStatus{},
		"RejectedRecord": rejectedRecord{}, "BareRecord": bareRecord{}, "RefreshResult": refreshResult{}, "Problem": workerapi.Problem{},
	}})
	return document.Bytes(), err
})

// property is one field of a reply, described by its Go type and its tags: doc is
// its description, and as stands in for its type's name.
type property struct {
	Name, Schema string
	Required     bool
}

func properties(reply any) (all []property) {
	for field := range reflect.TypeOf(reply).Fields() {
		name, omitted, _ := strings.Cut(field.Tag.Get("json"), ",")
		members := []string{schemaOf(field.Type, field.Tag.Get("as"))}
		if doc := field.Tag.Get("doc"); doc != "" {
			members = append(members, `"description": `+strconv.Quote(doc))
		}
		if name != "-" {
			all = append(all, property{name, strings.TrimPrefix(strings.Join(members, ", "), ", "), omitted == ""})
		}
	}
	return all
}

// plainTypes has a JSON type and further members. Any other name is a component's.
var plainTypes = map[string][2]string{
	"string": {"string"}, "int": {"integer"}, "bool": {"boolean"}, "RawMessage": {"object"},
	"objects":     {"array", `, "items": {"type": "object"}`},
	"port":        {"integer", `, "minimum": 1, "maximum": 65535`},
	"uri":         {"string", `, "format": "uri"`},
	"UUID":        {"string", `, "format": "uuid"`},
	"Time":        {"string", `, "format": "date-time"`},
	"Status":      {"string", `, "enum": ["ALIVE", "LOST", "TERMINATED"]`},
	"DirectPhase": {"string", `, "enum": ["ENABLED", "DEPRECATED", "DISABLED"]`},
}

// schemaOf returns the members of a JSON Schema object. jsonschema-go would forbid
// unknown keys, which a later release may add, and let every list be null.
func schemaOf(t reflect.Type, name string) string {
	format := `"type": %q%s`
	if t.Kind() == reflect.Pointer {
		t, format = t.Elem(), `"type": [%q, "null"]%s`
	}
	if name == "" {
		name = t.Name()
	}
	switch plain, isPlain := plainTypes[name]; {
	case isPlain:
		return fmt.Sprintf(format, plain[0], plain[1])
	case t.Kind() == reflect.Slice:
		return `"type": "array", "items": {` + schemaOf(t.Elem(), "") + "}"
	case t.Kind() == reflect.Interface:
		return ""
	}
	return `"$ref": "#/components/schemas/` + strings.ToUpper(name[:1]) + name[1:] + `"`
}
