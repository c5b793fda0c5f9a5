package record

type kind uint8

const (
	absent kind = iota // also null and None
	word               // a number or a boolean
	text               // a quoted string
	raw                // unquoted text, whose type only its reader knows
	list
	dict
)

// value is a node of a record, in either encoding.
type value struct {
	kind  kind
	name  string // within a dict
	text  string
	items []value
}

// get returns a dict's entry. As in JSON and Python, the last of a name wins.
func (v value) get(name string) value {
	for i := len(v.items) - 1; i >= 0; i-- {
		if v.items[i].name == name {
			return v.items[i]
		}
	}
	return value{}
}

// missing is true also of etcd's None, which could be a string, but never is in
// a field that may be left out.
func (v value) missing() bool {
	return v.kind == absent || v.kind == raw && (v.text == "None" || v.text == "null" || v.text == "")
}

func (v value) isContainer() bool { return v.kind == list || v.kind == dict }

func (v value) named(name string) value {
	v.name = name
	return v
}
