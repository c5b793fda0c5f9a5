package record

import (
	"errors"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
)

// examples are right values of the fields whose shape is not plain from a fault's fix.
var examples = map[string]string{
	"labels":            `{"rack":"r1"}`,
	"endpoint":          `{"address":"192.0.2.1","port":10201,"protocol":"http"}`,
	"extra.app_filters": `[{"key":"session.domain_name","value":"research"}]`,
}

// withExample adds a right value to the fix of a fault in or under one of those fields.
func withExample(err error) error {
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		for field, example := range examples {
			if strings.HasPrefix(fault.Field, field) {
				fault.Fix += "; a right value of " + field + " is " + example
			}
		}
	}
	return err
}

// misspeltExtra tells a record whose spec is under another name from a bare one.
func misspeltExtra(root loose.Node) error {
	const name, maxEdits = "extra", 2
	for _, item := range root.Items {
		isNear := len(item.Name) <= len(name)+maxEdits && levenshtein.ComputeDistance(strings.ToLower(item.Name), name) <= maxEdits
		holdsSpec := item.Name != "labels" && item.Get("frontend_mode").Kind != loose.Null
		if item.Name != name && (isNear || holdsSpec) {
			return &domain.FieldError{Field: name, Problem: "is missing, but the record has " + domain.Excerpt(item.Name), Fix: "rename that field to extra"}
		}
	}
	return nil
}
