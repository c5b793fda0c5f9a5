package loose

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is far beyond any real record, and bounds the parser's recursion.
const maxDepth = 32

// Parse reads a JSON value or a Python literal. One grammar serves both, since
// nothing that either prints means something else in the other.
func Parse(source string) (Node, error) {
	p := parser{source: source}
	v := p.value(0)
	if p.skipSpace(); p.pos < len(source) {
		p.fail("text after the value")
	}
	if p.err != nil {
		return Node{}, p.err
	}
	return v, nil
}

// parser keeps its first error, and from then on sees the end of its source.
type parser struct {
	source string
	pos    int
	err    error
}

func (p *parser) fail(what string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s at byte %d", what, p.pos)
	}
	p.pos = len(p.source)
}

func (p *parser) peek() byte {
	if p.pos < len(p.source) {
		return p.source[p.pos]
	}
	return 0
}

func (p *parser) skipSpace() {
	for c := p.peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = p.peek() {
		p.pos++
	}
}

func (p *parser) accept(c byte) bool {
	if p.skipSpace(); p.peek() != c {
		return false
	}
	p.pos++
	return true
}

func (p *parser) expect(c byte) {
	if !p.accept(c) {
		p.fail("no " + strconv.QuoteRune(rune(c)))
	}
}

func (p *parser) value(depth int) Node {
	switch {
	case depth > maxDepth:
		p.fail("too much nesting")
		return Node{}
	case p.accept('{'):
		return p.container(Dict, '}', depth)
	case p.accept('['):
		return p.container(List, ']', depth)
	case p.accept('('):
		return p.container(List, ')', depth)
	case p.accept('<'): // an enum: <AppMode.INFERENCE: 'inference'>
		p.word()
		p.expect(':')
		v := p.value(depth + 1)
		p.expect('>')
		return v
	case p.peek() == '"' || p.peek() == '\'':
		return Node{Kind: String, Text: p.quoted()}
	}
	switch w := p.word(); w {
	case "null", "None":
		return Node{}
	case "true", "false", "True", "False":
		return Node{Kind: Literal, Text: strings.ToLower(w)}
	default:
		if w == "" || strings.Trim(w, "0123456789+-.eE") != "" {
			p.pos -= len(w)
			p.fail("no value")
		}
		return Node{Kind: Literal, Text: w}
	}
}

func (p *parser) container(k Kind, closer byte, depth int) Node {
	var first [12]Node // lets the usual container be allocated once, at its size
	items := first[:0]
	for p.err == nil && !p.accept(closer) {
		item := p.value(depth + 1)
		if k == Dict {
			p.expect(':')
			item = p.value(depth + 1).Named(item.Text)
		}
		items = append(items, item)
		if !p.accept(',') {
			p.expect(closer)
			break
		}
	}
	return Node{Kind: k, Items: append([]Node(nil), items...)}
}

func (p *parser) word() string {
	start := p.pos
	for isWordByte(p.peek()) {
		p.pos++
	}
	return p.source[start:p.pos]
}

func isWordByte(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '.' || c == '_' || c == '-' || c == '+'
}

func (p *parser) quoted() string {
	quote := p.peek()
	p.pos++
	var unescaped []byte
	for start := p.pos; p.pos < len(p.source); {
		switch p.source[p.pos] {
		case quote:
			rest := p.source[start:p.pos]
			p.pos++
			if unescaped == nil {
				return rest
			}
			return string(unescaped) + rest
		case '\\':
			unescaped = append(unescaped, p.source[start:p.pos]...)
			unescaped = utf8.AppendRune(unescaped, p.escape())
			start = p.pos
		default:
			p.pos++
		}
	}
	p.fail("an unclosed string")
	return ""
}

func (p *parser) escape() rune {
	p.pos++
	c := p.peek()
	if i := strings.IndexByte(`"'\/bfnrt`, c); i >= 0 {
		p.pos++
		return rune("\"'\\/\b\f\n\r\t"[i])
	}
	switch c {
	case 'x':
		return p.hex(2)
	case 'U':
		return p.hex(8)
	case 'u':
		r := p.hex(4)
		if afterFirst := p.pos; utf16.IsSurrogate(r) && strings.HasPrefix(p.source[p.pos:], `\u`) {
			p.pos++
			if pair := utf16.DecodeRune(r, p.hex(4)); pair != utf8.RuneError || p.err != nil {
				return pair
			}
			p.pos = afterFirst
		}
		return r
	}
	p.fail("an unknown escape")
	return 0
}

// hex reads the digits that follow an escape's letter.
func (p *parser) hex(digits int) rune {
	if end := p.pos + 1 + digits; end <= len(p.source) {
		if code, err := strconv.ParseUint(p.source[p.pos+1:end], 16, 31); err == nil {
			p.pos = end
			return rune(code)
		}
	}
	p.fail("a malformed escape")
	return 0
}
