package loose

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// Dialect is how one language prints values.
type Dialect struct {
	words        map[string]string // those that differ from JSON's
	comma, colon string
	// repr quotes text as Python's repr() does.
	repr bool
}

var (
	JSON   = Dialect{comma: ",", colon: ":"}
	Python = Dialect{words: map[string]string{"null": "None", "true": "True", "false": "False"}, comma: ", ", colon: ": ", repr: true}
)

func (d Dialect) Print(v Node) string {
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		if items[i] = d.Print(item); v.Kind == Dict {
			items[i] = d.quote(item.Name) + d.colon + items[i]
		}
	}
	switch v.Kind {
	case List:
		return "[" + strings.Join(items, d.comma) + "]"
	case Dict:
		return "{" + strings.Join(items, d.comma) + "}"
	case String, Raw:
		return d.quote(v.Text)
	}
	word := cmp.Or(v.Text, "null")
	return cmp.Or(d.words[word], word)
}

var shortEscapes = map[rune]rune{'\n': 'n', '\r': 'r', '\t': 't', '\\': '\\'}

func (d Dialect) quote(s string) string {
	quote := '"'
	if d.repr && (!strings.Contains(s, "'") || strings.Contains(s, `"`)) {
		quote = '\''
	}
	var b strings.Builder
	for _, r := range s {
		switch letter, short := shortEscapes[r]; {
		case short, r == quote:
			b.WriteString(`\` + string(cmp.Or(letter, quote)))
		case unicode.IsPrint(r), !d.repr && r >= ' ':
			b.WriteRune(r)
		case d.repr && r <= 0xff:
			fmt.Fprintf(&b, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return string(quote) + b.String() + string(quote)
}
