package rest

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

func at(value any, keys ...string) object {
	for _, key := range keys {
		value = value.(object)[key]
	}
	found, _ := value.(object)
	return found
}

func TestOpenAPIDescribesExactlyTheRoutesAndTheirBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := serveWithFaultyRecords(t)
		document := s.expect(200, "GET", "/api/openapi.json", "", "X-BackendAI-Token", "")
		path := s.register(nil)
		s.place(path, domain.Circuit{Port: new(7000), Protocol: domain.TCP, Traffic: domain.Interactive, FrontendMode: domain.PortMode})
		time.Sleep(5 * time.Second)

		described := 0
		for _, operations := range at(document, "paths") {
			described += len(operations.(object))
		}
		routes := (&api{}).routes()
		if described != len(routes) {
			t.Errorf("%d operations are described, and %d served", described, len(routes))
		}
		check := schemaCheck{t, document}
		for _, route := range routes {
			operation := at(document, "paths", route.path, strings.ToLower(route.method))
			var reply any
			body := s.send(route.method, strings.Replace(route.path, "/api/worker/{id}", path, 1), registration(nil)).Body
			if err := json.Unmarshal(body.Bytes(), &reply); err != nil || operation == nil {
				t.Fatalf("%s %s: described = %v, error = %v", route.method, route.path, operation != nil, err)
			}
			check.value(route.method+" "+route.path, reply, at(operation, "responses", "200", "content", "application/json", "schema"))
		}
		check.value("problem", s.expect(400, "PUT", "/api/worker", ""), at(document, "components", "schemas", "Problem"))

		var sent object
		full := domain.Record{Version: "1", PrometheusAddress: "a:1", Labels: map[string]string{"a": "b"}}
		if err := json.Unmarshal([]byte(asJSON(workerapi.NewRegistration(full))), &sent); err != nil {
			t.Fatal(err)
		}
		fields := at(document, "components", "schemas", "Registration", "properties")
		if diff := cmp.Diff(slices.Sorted(maps.Keys(sent)), slices.Sorted(maps.Keys(fields))); diff != "" {
			t.Errorf("fields of a registration (-sent +described):\n%s", diff)
		}
	})
}

// schemaCheck knows as much of JSON Schema as the description uses for replies,
// and also refuses a field that is not described.
type schemaCheck struct {
	t        *testing.T
	document object
}

func (c schemaCheck) value(where string, value any, schema object) {
	if ref, ok := schema["$ref"].(string); ok {
		schema = at(c.document, strings.Split(ref, "/")[1:]...)
	}
	if types, ok := schema["type"]; ok && !strings.Contains(asJSON(types), asJSON(jsonType(value))) {
		c.t.Errorf("%s is %s, described as %v", where, jsonType(value), types)
	}
	if values, ok := schema["enum"].([]any); ok && !slices.Contains(values, value) {
		c.t.Errorf("%s is %v, described as one of %v", where, value, values)
	}
	if items, ok := value.([]any); ok {
		for _, item := range items {
			c.value(where+"[]", item, at(schema, "items"))
		}
	}
	fields, properties := at(value), at(schema, "properties")
	if properties == nil {
		return
	}
	for _, name := range schema["required"].([]any) {
		if _, ok := fields[name.(string)]; !ok {
			c.t.Errorf("%s lacks %s", where, name)
		}
	}
	for name, field := range fields {
		if properties[name] == nil {
			c.t.Errorf("%s.%s is not described", where, name)
		}
		c.value(where+"."+name, field, at(properties, name))
	}
}

func jsonType(value any) string {
	switch value := value.(type) {
	case object:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value == math.Trunc(value) {
			return "integer"
		}
		return "number"
	}
	return "null"
}
