// Package generated is gqlgen's executor for the schema. Only this file is
// written by hand: gqlgen looks here for the resolver of Query._service.
package generated

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"

	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

const federationLink = `extend schema @link(url: "https://specs.apollo.dev/federation/v2.3", import: ["@shareable"])` + "\n\n"

var (
	// Backend.AI's subgraphs own node and viewer, and a gateway adds _service itself.
	unfederatedFields = []string{"node", "viewer", "_service"}
	unfederatedTypes  = []string{"FleetViewer", "FleetRole", "_Service"}
)

//nolint:revive // gqlgen chooses the name
func (*executionContext) __resolve__service(context.Context) (model.Service, error) {
	return model.Service{Sdl: subgraphSDL()}, nil
}

var subgraphSDL = sync.OnceValue(func() string {
	types := parsedSchema.Types
	var document ast.SchemaDocument
	for _, name := range slices.Sorted(maps.Keys(types)) {
		definition := *types[name]
		if definition.BuiltIn || slices.Contains(unfederatedTypes, name) {
			continue
		}
		switch name {
		case "Query":
			definition.Fields = slices.DeleteFunc(slices.Clone(definition.Fields), func(field *ast.FieldDefinition) bool {
				return slices.Contains(unfederatedFields, field.Name)
			})
		case "PageInfo":
			definition.Directives = ast.DirectiveList{{Name: "shareable"}}
		}
		document.Definitions = append(document.Definitions, &definition)
	}
	var sdl strings.Builder
	formatter.NewFormatter(&sdl, formatter.WithIndent("  ")).FormatSchemaDocument(&document)
	return federationLink + sdl.String()
})
