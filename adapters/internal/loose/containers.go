package loose

import "strings"

// parsed reads text that holds one of marks as JSON or a Python literal.
func (v Value) parsed(marks string) Value {
	if v.IsText() && strings.ContainsAny(v.node.Text, marks) {
		node, err := Parse(v.node.Text)
		if err != nil {
			v.Refuse("cannot be parsed: "+err.Error(), "write JSON or a Python literal")
		}
		v.node = &node
	}
	return v
}

// Object parses an object that is written as text, and joins its path, so that
// each Get need not.
func (v Value) Object() Value {
	v.parent, v.key, v.position = "", v.Path(), 0
	if v = v.Optional().parsed("{"); v.IsSet() && v.node.Kind != Dict {
		v.Refuse("has no keys", "write it as keys and values in braces")
		v.node = &null
	}
	return v
}

// IsEmpty reports whether an Object has no keys.
func (v Value) IsEmpty() bool { return len(v.node.Items) == 0 }

// Get returns the value under a key, which is given in snake_case.
func (v Value) Get(key string) Value {
	if v.node.Kind != Dict {
		v = v.Object()
	}
	child := Value{node: &null, doc: v.doc, parent: v.Path(), key: key}
	if v.doc.exact {
		child.node = v.node.Get(key)
		return child
	}
	want := fold(key)
	for i, item := range v.node.Items {
		if fold(item.Name) != want {
			continue
		}
		if child.node != &null && child.node.Name != item.Name {
			child.Refuse("is set twice, in two spellings", "keep one")
		}
		child.node = &v.node.Items[i]
	}
	return child
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(key string) string { return strings.ToLower(separators.Replace(key)) }

// Texts reads an object whose keys are the writer's own.
func (v Value) Texts() map[string]string {
	items := v.Object().node.Items
	if len(items) == 0 {
		return nil
	}
	texts := make(map[string]string, len(items))
	for i := range items {
		v.node = &items[i]
		texts[strings.Clone(v.node.Name)] = v.Text()
	}
	return texts
}

// List reads a list, a list written as text, or one value as a list of one.
func (v Value) List() []Value { return v.appendItems(make([]Value, 0, usualItems)) }

// usualItems fit in a slice on the caller's stack.
const usualItems = 4

func (v Value) appendItems(items []Value) []Value {
	if v = v.Optional(); v.IsText() {
		// Text that does not parse, such as "[::1]:26379", is one value.
		if node, _ := Parse(v.node.Text); node.Kind == List {
			v.node = new(node)
		}
	}
	if v.IsSet() && v.node.Kind != List {
		return append(items, v)
	}
	for i := range v.node.Items {
		items = append(items, Value{&v.node.Items[i], v.doc, v.parent, v.key, i + 1})
	}
	return items
}

// split is appendItems, but cuts a single value at any of separators.
func (v Value) split(items []Value, separators string) []Value {
	if v = v.parsed("[("); v.node.Kind >= List {
		return v.appendItems(items)
	}
	for part := range strings.FieldsFuncSeq(v.trimmed(), func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		v.node = &Node{Kind: String, Text: part}
		items = append(items, v)
	}
	return items
}
