package loose

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

type Kind uint8

const (
	Null    Kind = iota // also absent, and Python's None
	Literal             // a number or a boolean
	String              // quoted text
	Raw                 // unquoted text, whose type only its reader knows
	List
	Dict
	Other // what no reader accepts, such as a TOML date
)

// Node is a document or a part of one, whatever format it came in.
type Node struct {
	Kind  Kind
	Name  string // within a Dict
	Text  string
	Items []Node
}

// From converts what the JSON and TOML decoders return, and sorts a map's keys.
func From(decoded any) Node {
	var items []Node
	switch decoded := decoded.(type) {
	case nil:
		return Node{}
	case string:
		return Node{Kind: String, Text: decoded}
	case json.Number, int, int64, bool:
		return Node{Kind: Literal, Text: fmt.Sprint(decoded)}
	case float64:
		return Node{Kind: Literal, Text: strconv.FormatFloat(decoded, 'f', -1, 64)}
	case []any:
		for _, item := range decoded {
			items = append(items, From(item))
		}
		return Node{Kind: List, Items: items}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(decoded)) {
			items = append(items, From(decoded[name]).Named(name))
		}
		return Node{Kind: Dict, Items: items}
	}
	return Node{Kind: Other}
}

// null is what a missing key gives. Nothing writes to it.
var null Node

// Get returns the entry with exactly this name. As in JSON and Python, the last wins.
func (n *Node) Get(name string) *Node {
	for i := len(n.Items) - 1; i >= 0; i-- {
		if n.Items[i].Name == name {
			return &n.Items[i]
		}
	}
	return &null
}

func (n Node) Named(name string) Node {
	n.Name = name
	return n
}
