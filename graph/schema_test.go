package graph_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"

	"github.com/appproxy-discovery/rollcall/graph"
	"github.com/appproxy-discovery/rollcall/graph/internal/generated"
)

func servedSchema() *ast.Schema { return generated.NewExecutableSchema(generated.Config{}).Schema() }

func loadSchema(t *testing.T, pattern string) *ast.Schema {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	var sources []*ast.Source
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		sources = append(sources, &ast.Source{Name: path, Input: string(text)})
	}
	schema, err := gqlparser.LoadSchema(sources...)
	must(t, err)
	return schema
}

// members gives the description of each type, field, argument and enum value, by its signature.
func members(schema *ast.Schema) map[string]string {
	found := map[string]string{}
	for name, definition := range schema.Types {
		if definition.BuiltIn {
			continue
		}
		found[string(definition.Kind)+" "+name+" "+strings.Join(definition.Interfaces, "&")] = definition.Description
		for _, value := range definition.EnumValues {
			found[name+"."+value.Name] = value.Description
		}
		for _, field := range definition.Fields {
			if strings.HasPrefix(field.Name, "__") {
				continue
			}
			found[name+"."+field.Name+": "+field.Type.String()] = field.Description
			for _, a := range field.Arguments {
				found[name+"."+field.Name+"("+a.Name+": "+a.Type.String()+" = "+a.DefaultValue.String()+")"] = a.Description
			}
		}
	}
	return found
}

func TestSchemaKeepsTheCore(t *testing.T) {
	served := members(servedSchema())
	for signature := range members(loadSchema(t, "testdata/core.graphqls")) {
		if _, kept := served[signature]; !kept {
			t.Errorf("%s is gone or has changed", signature)
		}
	}
}

func TestEverythingIsDescribed(t *testing.T) {
	for signature, description := range members(servedSchema()) {
		if description == "" {
			t.Errorf("%s has no description", signature)
		}
	}
}

func TestGeneratedCodeHasTheCurrentSchema(t *testing.T) {
	var written, served strings.Builder
	formatter.NewFormatter(&written).FormatSchema(loadSchema(t, "schema/*.graphqls"))
	formatter.NewFormatter(&served).FormatSchema(servedSchema())
	if written.String() != served.String() {
		t.Error("the schema files have changed: run `make generate web`")
	}
}

func TestIntrospectionWorksAndOffersNoDefer(t *testing.T) {
	t.Parallel()
	r := startFleet(t, graph.Config{}).query(introspection.Query, nil)
	if !slices.Contains(r.at("__schema.types.name").([]any), "Worker") {
		t.Errorf("types = %v, want Worker among them", r.at("__schema.types.name"))
	}
	if slices.Contains(r.at("__schema.directives.name").([]any), "defer") {
		t.Error("@defer is offered, but answers come in one piece")
	}
}

func TestSubgraphLeavesOutWhatBackendAIOwns(t *testing.T) {
	t.Parallel()
	sdl := startFleet(t, graph.Config{}).query(`{ _service { sdl } }`, nil).text("_service.sdl")
	const federation = `directive @link(url: String!, import: [String!]) on SCHEMA directive @shareable on OBJECT
		schema { query: Query mutation: Mutation subscription: Subscription }`
	subgraph, err := gqlparser.LoadSchema(&ast.Source{Input: federation}, &ast.Source{Input: sdl})
	must(t, err)
	for field, want := range map[string]bool{"workers": true, "discoveryStatus": true, "node": false, "viewer": false, "_service": false} {
		if got := subgraph.Query.Fields.ForName(field) != nil; got != want {
			t.Errorf("has Query.%s = %v, want %v", field, got, want)
		}
	}
	if subgraph.Types["PageInfo"].Directives.ForName("shareable") == nil {
		t.Error("PageInfo is not @shareable")
	}
}
