package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	maxQueryBytes = 64 << 10
	maxTokens     = 5000
	// maxDepth leaves room above the 15 of the standard introspection query.
	maxDepth = 20
	// maxSelections also bounds validation, whose cost is quadratic in it.
	maxSelections = 1000
	maxAliases    = 100
	// maxCost is about three times that of a full page with every plain field.
	maxCost = 250_000
)

func tooLarge(problem string, limit int, fix string) error {
	return &domain.FieldError{Field: "query", Problem: fmt.Sprintf(problem, limit), Fix: fix}
}

// checkDocument applies the limits that need no schema. Its errors are all the client's.
func checkDocument(query string) error {
	if query == "" {
		return &domain.FieldError{Field: "query", Problem: "is missing", Fix: `send {"query": "{ workers { count } }"}`}
	}
	if len(query) > maxQueryBytes {
		return tooLarge("is longer than %d bytes", maxQueryBytes, "pass long values as variables")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	if err != nil {
		return err
	}
	for _, operation := range document.Operations {
		err = cmp.Or(err, (&extent{fragments: document.Fragments}).add(operation.SelectionSet, 1))
	}
	for _, fragment := range document.Fragments {
		err = cmp.Or(err, (&extent{fragments: document.Fragments}).add(fragment.SelectionSet, 1))
	}
	return err
}

// extent measures a selection set with its fragments expanded. It stops at the
// first limit, so fragments that multiply or form a cycle cost little.
type extent struct {
	fragments           ast.FragmentDefinitionList
	selections, aliases int
}

func (e *extent) add(set ast.SelectionSet, depth int) error {
	for _, selection := range set {
		e.selections++
		var children ast.SelectionSet
		childDepth := depth
		switch s := selection.(type) {
		case *ast.Field:
			children, childDepth = s.SelectionSet, depth+1
			if s.Alias != s.Name {
				e.aliases++
			}
		case *ast.InlineFragment:
			children = s.SelectionSet
		case *ast.FragmentSpread:
			if fragment := e.fragments.ForName(s.Name); fragment != nil {
				children = fragment.SelectionSet
			}
		}
		if err := e.check(depth); err != nil {
			return err
		}
		if err := e.add(children, childDepth); err != nil {
			return err
		}
	}
	return nil
}

func (e *extent) check(depth int) error {
	switch {
	case depth > maxDepth:
		return tooLarge("exceeds the depth limit of %d", maxDepth, "nest fewer fields")
	case e.aliases > maxAliases:
		return tooLarge("has more than %d aliases", maxAliases, "use a filter, or several requests")
	case e.selections > maxSelections:
		return tooLarge("has more than %d fields once its fragments are expanded", maxSelections, "select fewer, and let no fragment include itself")
	}
	return nil
}

// checkCost takes an operation that has been validated.
func checkCost(operation *ast.OperationDefinition, variables map[string]any) error {
	if cost(operation.SelectionSet, variables) > maxCost {
		return tooLarge("exceeds the complexity limit of %d, which counts each field once for each item of its page",
			maxCost, "ask for smaller pages or fewer fields")
	}
	return nil
}

func cost(set ast.SelectionSet, variables map[string]any) int {
	total := 0
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			total += 1 + pageSize(s, variables)*cost(s.SelectionSet, variables)
		case *ast.InlineFragment:
			total += cost(s.SelectionSet, variables)
		case *ast.FragmentSpread:
			total += cost(s.Definition.SelectionSet, variables)
		}
	}
	return total
}

// pageSize is 1 for a field that is not paged. A size out of range is left for
// the resolver to refuse by name.
func pageSize(field *ast.Field, variables map[string]any) int {
	if takes := field.Definition.Arguments; takes.ForName("limit") == nil && (takes.ForName("first") == nil || onlyCounts(field)) {
		return 1
	}
	arguments := field.ArgumentMap(variables)
	value := cmp.Or(arguments["first"], arguments["last"], arguments["limit"], any(domain.DefaultPageSize))
	size, err := graphql.UnmarshalInt(value)
	if err != nil || size < 1 || size > domain.MaxPageSize {
		return 1
	}
	return size
}

func onlyCounts(field *ast.Field) bool {
	return !slices.ContainsFunc(field.SelectionSet, func(selection ast.Selection) bool {
		inner, isField := selection.(*ast.Field)
		return !isField || inner.Name != "count" && inner.Name != "__typename"
	})
}
