// Package loose reads a decoded JSON or TOML document as people write it: keys in
// any letter case, numbers and booleans as text, one value for a list of one.
// What could mean two things is an error that names the field.
package loose

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Value is one place in a document. Reading a place that is absent, null or
// faulty gives the zero value, so a caller reads everything and then checks Err.
type Value struct {
	path string
	raw  any
	// fault is the document's first, and is shared by all its values.
	fault *error
}

func Document(root map[string]any) Value { return Value{raw: root, fault: new(error)} }

// Err returns the document's first fault, as a [*domain.FieldError].
func (v Value) Err() error { return *v.fault }

// Refuse records a fault at this place.
func (v Value) Refuse(problem, fix string) {
	if *v.fault == nil {
		*v.fault = &domain.FieldError{Field: v.path, Problem: problem, Fix: fix}
	}
}

func (v Value) Path() string { return v.path }

func (v Value) IsSet() bool { return v.raw != nil }

// IsText reports whether the value is a string in the document.
func (v Value) IsText() bool {
	_, ok := v.raw.(string)
	return ok
}

func (v Value) Required() Value {
	if !v.IsSet() {
		v.Refuse("is missing", "set it")
	}
	return v
}

// Or returns other unless v is set.
func (v Value) Or(other Value) Value {
	if v.IsSet() {
		return v
	}
	return other
}

// Get returns the value under a key, which is given in snake_case.
func (v Value) Get(key string) Value {
	child := Value{path: strings.TrimPrefix(v.path+"."+key, "."), fault: v.fault}
	found, want := false, fold(key)
	for name, raw := range v.table() {
		if fold(name) != want {
			continue
		}
		if found {
			child.Refuse("is set twice, in two spellings", "keep one")
		}
		found, child.raw = true, raw
	}
	return child
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(key string) string { return strings.ToLower(separators.Replace(key)) }

func (v Value) table() map[string]any {
	table, ok := v.raw.(map[string]any)
	if !ok && v.IsSet() {
		v.Refuse("has no keys", "write it as keys and values in braces")
	}
	return table
}

// Texts reads a table whose keys are the writer's own.
func (v Value) Texts() map[string]string {
	table := v.table()
	if len(table) == 0 {
		return nil
	}
	texts := make(map[string]string, len(table))
	for key, raw := range table {
		texts[key] = Value{v.path, raw, v.fault}.Text()
	}
	return texts
}

func (v Value) List() []Value {
	items, ok := v.raw.([]any)
	if !ok && v.IsSet() {
		return []Value{v}
	}
	list := make([]Value, len(items))
	for i, raw := range items {
		list[i] = Value{fmt.Sprintf("%s[%d]", v.path, i), raw, v.fault}
	}
	return list
}

// Text keeps white space, which may matter in a secret.
func (v Value) Text() string {
	switch raw := v.raw.(type) {
	case nil:
	case string, json.Number, int64, bool:
		return fmt.Sprint(raw)
	case float64:
		return strconv.FormatFloat(raw, 'f', -1, 64)
	default:
		v.Refuse("is not a single value", "write one value, with text in quotes")
	}
	return ""
}

// Word is Text without the white space around it.
func (v Value) Word() string { return strings.TrimSpace(v.Text()) }

func (v Value) Float() float64 {
	word := v.Word()
	if word == "" {
		return 0
	}
	number, err := strconv.ParseFloat(word, 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > math.MaxInt32 {
		v.Refuse(domain.Excerpt(word)+" is not a number in range", "write plain digits")
		return 0
	}
	return number
}

func (v Value) Int() int {
	number := v.Float()
	if number != math.Trunc(number) {
		v.Refuse(domain.Excerpt(v.Word())+" is not a whole number", "write plain digits")
	}
	return int(number)
}

func (v Value) Bool() bool {
	switch word := v.Word(); strings.ToLower(word) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0", "":
	default:
		v.Refuse(domain.Excerpt(word)+" is neither true nor false", "write true or false")
	}
	return false
}
