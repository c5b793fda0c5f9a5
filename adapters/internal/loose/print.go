package loose

import (
	"fmt"
	"strings"
	"unicode"
)

// Dialect is how one language prints values.
type Dialect struct {
	words        map[string]string // those that differ from JSON's
	comma, colon string
	quote        func(*strings.Builder, string)
}

var (
	JSON   = Dialect{comma: ",", colon: ":", quote: quoteJSON}
	Python = Dialect{
		words: map[string]string{"null": "None", "true": "True", "false": "False"},
		comma: ", ", colon: ": ", quote: quotePython,
	}
)

func (d Dialect) Print(v Node) string {
	var b strings.Builder
	d.write(&b, v)
	return b.String()
}

func (d Dialect) write(b *strings.Builder, v Node) {
	switch v.Kind {
	case Null:
		d.writeWord(b, "null")
	case Literal:
		d.writeWord(b, v.Text)
	case String, Raw:
		d.quote(b, v.Text)
	case List:
		d.writeItems(b, v, "[]")
	case Dict:
		d.writeItems(b, v, "{}")
	}
}

func (d Dialect) writeWord(b *strings.Builder, w string) {
	if own, ok := d.words[w]; ok {
		w = own
	}
	b.WriteString(w)
}

func (d Dialect) writeItems(b *strings.Builder, v Node, brackets string) {
	b.WriteByte(brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			b.WriteString(d.comma)
		}
		if v.Kind == Dict {
			d.quote(b, item.Name)
			b.WriteString(d.colon)
		}
		d.write(b, item)
	}
	b.WriteByte(brackets[1])
}

func quoteJSON(b *strings.Builder, s string) {
	b.WriteByte('"')
	for _, r := range s {
		switch {
		case writeEscape(b, r, '"'):
		case r < ' ':
			fmt.Fprintf(b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
}

func quotePython(b *strings.Builder, s string) {
	quote := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	b.WriteRune(quote)
	for _, r := range s {
		switch {
		case writeEscape(b, r, quote):
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(b, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(b, `\u%04x`, r)
		default:
			fmt.Fprintf(b, `\U%08x`, r)
		}
	}
	b.WriteRune(quote)
}

// writeEscape writes r if both languages have the same short escape for it.
func writeEscape(b *strings.Builder, r, quote rune) bool {
	switch r {
	case '\n':
		r = 'n'
	case '\r':
		r = 'r'
	case '\t':
		r = 't'
	case '\\', quote:
	default:
		return false
	}
	b.WriteByte('\\')
	b.WriteRune(r)
	return true
}
