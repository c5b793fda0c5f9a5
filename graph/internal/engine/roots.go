package engine

import (
	"bytes"
	"context"
	"io"

	"github.com/99designs/gqlgen/graphql"
)

// envelopeBytes lets an answer be wrapped in place.
const envelopeBytes = 1 << 10

// root is the result of a field of Query or Mutation.
type root struct {
	graphql.Marshaler
	bytes int64
}

// encode lets go of the page that gqlgen's result refers to.
func (r *root) encode() {
	encoded := bytes.NewBuffer(make([]byte, 0, r.bytes))
	r.MarshalGQL(encoded)
	r.Marshaler = graphql.WriterFunc(func(w io.Writer) { _, _ = w.Write(encoded.Bytes()) }) // w is a buffer
}

// meterRoot runs one root field at a time. It takes room for the answer before that is
// written, and sizes gqlgen's buffer, which would otherwise double as it grows.
func meterRoot(ctx context.Context, resolve graphql.RootResolver) graphql.Marshaler {
	m := meterOf(ctx)
	m.roots <- struct{}{}
	defer func() { <-m.roots }()
	if m.lastRoot != nil && m.err() == nil {
		m.lastRoot.encode()
	}
	m.lastRoot = nil
	before := m.bytes.Load()
	result := resolve(ctx)
	if result == graphql.Null || result == graphql.RequiredNull {
		return result
	}
	r := &root{result, m.bytes.Load() - before}
	m.lastRoot = r
	return graphql.WriterFunc(func(w io.Writer) {
		if !m.takeRoom(ctx) {
			return
		}
		if buffer, ok := w.(*bytes.Buffer); ok {
			buffer.Grow(max(0, int(m.bytes.Load())+envelopeBytes-buffer.Len()))
		}
		r.MarshalGQL(w)
	})
}
