package engine

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/resolver"
)

// Together these bound what is kept to 32 MiB; common payloads come to about 1 MiB.
const (
	sharedSlots    = 2048
	maxSharedBytes = 16 << 10
)

// shape is equal for subscriptions that make the same response of the same
// payload. Of who asks, only the role affects that.
type shape [sha256.Size]byte

func shapeOf(operation *graphql.OperationContext, root *ast.Field, role domain.Role) shape {
	// The cursor is left out, so that clients with different cursors share. No field
	// under a subscription takes an event's cursor, so its variable cannot affect a response.
	variables := maps.Clone(operation.Variables)
	if after := root.Arguments.ForName("after"); after != nil && after.Value.Kind == ast.Variable {
		delete(variables, after.Value.Raw)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %q %q %#v", role, operation.RawQuery, operation.OperationName, variables))
}

// sharedPayloads lets the subscribers of one shape execute each event once
// between them. A new payload overwrites its slot, and a miss costs only an execution.
type sharedPayloads [sharedSlots]atomic.Pointer[sharedPayload]

type sharedPayload struct {
	shape shape
	key   resolver.Key
	// response is set, unless it failed or is large, before done is closed.
	response []byte
	done     chan struct{}
}

func (p *sharedPayloads) get(ctx context.Context, shape shape, key resolver.Key, execute func() ([]byte, gqlerror.List)) ([]byte, gqlerror.List) {
	if key == (resolver.Key{}) {
		return execute()
	}
	slot := &p[(binary.LittleEndian.Uint64(shape[:])+uint64(key.Seq))%sharedSlots]
	for {
		held := slot.Load()
		if held != nil && held.key == key && held.shape == shape {
			if response := held.wait(ctx); response != nil {
				return response, nil
			}
			return execute()
		}
		mine := &sharedPayload{shape: shape, key: key, done: make(chan struct{})}
		if slot.CompareAndSwap(held, mine) {
			return mine.fill(slot, execute)
		}
	}
}

func (s *sharedPayload) fill(slot *atomic.Pointer[sharedPayload], execute func() ([]byte, gqlerror.List)) ([]byte, gqlerror.List) {
	defer close(s.done)
	response, errs := execute()
	if len(response) <= smallAnswerBytes { // a larger one is charged to one subscriber
		s.response = response
	}
	if errs != nil || len(response) > maxSharedBytes {
		slot.CompareAndSwap(s, nil)
	}
	return response, errs
}

func (s *sharedPayload) wait(ctx context.Context) []byte {
	select {
	case <-s.done:
		return s.response
	case <-ctx.Done():
		return nil
	}
}
