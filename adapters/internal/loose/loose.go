// Package loose reads REST bodies, registry records and Backend.AI's TOML with
// one set of lenient readers; docs/records.md lists the spellings. What could mean
// two things is an error that names the field.
package loose

import (
	"math"
	"strconv"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Value reads one place in a document. A place that is absent, null or faulty
// reads as the zero value, so a caller reads everything and then checks Err.
type Value struct {
	node *Node
	doc  *document
	// The path is kept in parts, since joining them for each value would allocate.
	parent, key string
	position    int // in a list, from 1
}

type document struct {
	root  Node
	exact bool
	fault error // the first
}

// Document matches keys in any letter case, with or without separators.
func Document(root Node) Value {
	doc := &document{root: root}
	return Value{node: &doc.root, doc: doc}
}

// Exact matches keys only as they are spelled, and its Word keeps white space.
func Exact(root Node) Value {
	v := Document(root)
	v.doc.exact = true
	return v
}

// Err returns the document's first fault, as a [*domain.FieldError].
func (v Value) Err() error { return v.doc.fault }

// Refuse records a fault at this place.
func (v Value) Refuse(problem, fix string) {
	if v.doc.fault == nil {
		v.doc.fault = &domain.FieldError{Field: v.Path(), Problem: problem, Fix: fix}
	}
}

func (v Value) Path() string {
	path := v.key
	if v.parent != "" {
		path = v.parent + "." + path
	}
	if v.position > 0 {
		path += "[" + strconv.Itoa(v.position-1) + "]"
	}
	return path
}

// IsSet is also false for an unquoted None, null or nothing, as etcd holds them.
func (v Value) IsSet() bool {
	n := v.node
	return n.Kind != Null && (n.Kind != Raw || n.Text != "None" && n.Text != "null" && n.Text != "")
}

// IsText reports whether the value is a string in the document.
func (v Value) IsText() bool { return v.node.Kind == String || v.node.Kind == Raw }

func (v Value) Required() Value {
	if !v.IsSet() {
		v.Refuse("is missing", "set it")
	}
	return v
}

// Optional makes Text and Word read an unquoted None as absent, and not as text.
func (v Value) Optional() Value {
	if !v.IsSet() {
		v.node = &null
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

func (v Value) scalar() string {
	if v.node.Kind >= List {
		v.Refuse("is not a single value", "write one value, with text in quotes")
	}
	return v.node.Text
}

// Text keeps white space, which may matter in a secret. It is a copy, so that it
// does not keep the document's source alive.
func (v Value) Text() string { return strings.Clone(v.scalar()) }

// Word is Text without the white space around it.
func (v Value) Word() string {
	if v.doc.exact {
		return v.Text()
	}
	return strings.TrimSpace(v.Text())
}

func (v Value) trimmed() string { return strings.TrimSpace(v.Optional().scalar()) }

func (v Value) Float() float64 {
	word := v.trimmed()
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
		v.Refuse(domain.Excerpt(v.trimmed())+" is not a whole number", "write plain digits")
	}
	return int(number)
}

func (v Value) Bool() bool {
	word := v.trimmed()
	is := func(spelling string) bool { return strings.EqualFold(word, spelling) }
	switch {
	case is("true"), is("yes"), is("on"), is("1"):
		return true
	case is("false"), is("no"), is("off"), is("0"), is(""):
	default:
		v.Refuse(domain.Excerpt(word)+" is neither true nor false", "write true or false")
	}
	return false
}
