package record

import (
	"fmt"
	"strings"
	"unicode"
)

// dialect is how one language prints values.
type dialect struct {
	words        map[string]string // those that differ from JSON's
	comma, colon string
	quote        func(*strings.Builder, string)
}

var (
	json   = dialect{comma: ",", colon: ":", quote: quoteJSON}
	python = dialect{
		words: map[string]string{"null": "None", "true": "True", "false": "False"},
		comma: ", ", colon: ": ", quote: quotePython,
	}
)

func (d dialect) print(v value) string {
	var b strings.Builder
	d.write(&b, v)
	return b.String()
}

func (d dialect) write(b *strings.Builder, v value) {
	switch v.kind {
	case absent:
		d.writeWord(b, "null")
	case word:
		d.writeWord(b, v.text)
	case text, raw:
		d.quote(b, v.text)
	case list:
		d.writeItems(b, v, "[]")
	case dict:
		d.writeItems(b, v, "{}")
	}
}

func (d dialect) writeWord(b *strings.Builder, w string) {
	if own, ok := d.words[w]; ok {
		w = own
	}
	b.WriteString(w)
}

func (d dialect) writeItems(b *strings.Builder, v value, brackets string) {
	b.WriteByte(brackets[0])
	for i, item := range v.items {
		if i > 0 {
			b.WriteString(d.comma)
		}
		if v.kind == dict {
			d.quote(b, item.name)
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
