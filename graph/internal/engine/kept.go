package engine

import (
	"sync"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
)

const (
	// maxKeptBytes holds 20,000 subscriptions that each have a text of their own, of 15 tokens.
	maxKeptBytes = 96 << 20
	// tokenBytes is about what a token takes once its query is parsed and validated.
	tokenBytes = 300
)

// kept bounds the requests that subscriptions hold for as long as they last. Those with the
// same text share one document, which is counted once.
type kept struct {
	mu    sync.Mutex // guards the rest
	bytes int
	users map[*ast.QueryDocument]int
}

// add returns nil if there is no room.
func (k *kept) add(o *Operation) (release func()) {
	document, parsed := o.context.Doc, parsedBytes(o.context.RawQuery)
	cost := func() int {
		if k.users[document] == 0 {
			return o.requestBytes + parsed
		}
		return o.requestBytes
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.bytes+cost() > maxKeptBytes {
		return nil
	}
	k.bytes += cost()
	k.users[document]++
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.users[document]--; k.users[document] == 0 {
			delete(k.users, document)
		}
		k.bytes -= cost()
	}
}

func parsedBytes(query string) (size int) {
	for tokens := lexer.New(&ast.Source{Input: query}); ; size += tokenBytes {
		if token, err := tokens.ReadToken(); err != nil || token.Kind == lexer.EOF {
			return size
		}
	}
}
