package compattest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
)

const schemaFile = "schema.graphqls"

func parseSchema(t *testing.T, text string) *ast.Schema {
	t.Helper()
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: text})
	must(t, err)
	return schema
}

// currentSchema reads the files, which a test in graph holds to what is served.
func currentSchema(t *testing.T) *ast.Schema {
	t.Helper()
	paths, err := filepath.Glob(Root(t) + "/graph/schema/*.graphqls")
	must(t, err)
	var all []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		all = append(all, text...)
	}
	return parseSchema(t, string(all))
}

// schemaBreaks lists the changes that could fail an operation, or its reader.
func schemaBreaks(released, current *ast.Schema) (b breaks) {
	for name, was := range released.Types {
		now := current.Types[name]
		if was.BuiltIn || !b.unless(now != nil && now.Kind == was.Kind, "%s %s is gone", was.Kind, name) {
			continue
		}
		for _, value := range was.EnumValues {
			b.unless(now.EnumValues.ForName(value.Name) != nil, "%s.%s is gone", name, value.Name)
		}
		for _, related := range slices.Concat(was.Interfaces, was.Types) {
			b.unless(slices.Contains(slices.Concat(now.Interfaces, now.Types), related), "%s no longer implements or includes %s", name, related)
		}
		if was.Kind == ast.InputObject {
			b.compareInputs(name+".", asArguments(was.Fields), asArguments(now.Fields))
			continue
		}
		for _, field := range was.Fields {
			where, kept := name+"."+field.Name, now.Fields.ForName(field.Name)
			if b.unless(kept != nil, "%s is gone", where) {
				b.unless(kept.Type.IsCompatible(field.Type), "%s was %s and is %s", where, field.Type, kept.Type)
				b.compareInputs(where+", argument ", field.Arguments, kept.Arguments)
			}
		}
	}
	return b
}

func asArguments(fields ast.FieldList) (arguments ast.ArgumentDefinitionList) {
	for _, field := range fields {
		arguments = append(arguments, &ast.ArgumentDefinition{Name: field.Name, Type: field.Type, DefaultValue: field.DefaultValue})
	}
	return arguments
}

func (b *breaks) compareInputs(prefix string, released, current ast.ArgumentDefinitionList) {
	for _, was := range released {
		where, now := prefix+was.Name, current.ForName(was.Name)
		if b.unless(now != nil, "%s is gone", where) {
			b.unless(was.Type.IsCompatible(now.Type), "%s was %s and is %s", where, was.Type, now.Type)
			b.unless(now.DefaultValue.String() == was.DefaultValue.String(), "%s has another default: %s", where, now.DefaultValue)
		}
	}
	for _, now := range current {
		b.unless(released.ForName(now.Name) != nil || !isRequired(now), "%s is new and required", prefix+now.Name)
	}
}

func isRequired(argument *ast.ArgumentDefinition) bool {
	return argument.Type.NonNull && argument.DefaultValue == nil
}

func TestSchemaOnlyGrows(t *testing.T) {
	current := currentSchema(t)
	var text strings.Builder
	formatter.NewFormatter(&text, formatter.WithoutDescription()).FormatSchema(current)
	Record(t, schemaFile, text.String())
	EachRelease(t, func(t *testing.T, release Release) {
		for _, message := range schemaBreaks(parseSchema(t, release.Read(t, schemaFile)), current) {
			t.Error(message)
		}
	})
}

func TestSchemaBreaksAreToldFromGrowth(t *testing.T) {
	const released = `interface Named { name: String! } enum Color { RED BLUE } input Filter { color: Color, size: Int! } scalar Time
		type Thing implements Named { name: String!, tags: [String!], at: Int }
		type Query { things(filter: Filter, first: Int = 10): [Thing!]! }`
	for _, test := range []struct {
		old, new string
		breaks   int
	}{
		{"RED BLUE", "RED BLUE GREEN", 0},
		{"at: Int", "at: Int!, more(needed: Int!): Int", 0},
		{"size: Int!", "size: Int, shape: Int, depth: Int! = 1", 0},
		{"RED BLUE", "RED", 1},
		{"scalar Time", "", 1},
		{"scalar Time", "enum Time { NOW }", 1},
		{" implements Named", "", 1},
		{", at: Int", "", 1},
		{"at: Int", "at: Float", 1},
		{"tags: [String!]", "tags: [String]", 1},
		{"color: Color, ", "", 1},
		{"color: Color", "color: Color!", 1},
		{"size: Int!", "size: Int!, shape: Int!", 1},
		{"filter: Filter, ", "", 1},
		{"first: Int = 10", "first: Int = 20", 1},
		{"first: Int = 10", "first: Int = 10, after: String!", 1},
	} {
		changed := parseSchema(t, strings.Replace(released, test.old, test.new, 1))
		if got := schemaBreaks(parseSchema(t, released), changed); len(got) != test.breaks {
			t.Errorf("%q to %q: breaks = %q, want %d", test.old, test.new, got, test.breaks)
		}
	}
}
