package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
)

// maxIDBytes bounds an operation's id, which every one of its messages repeats.
const maxIDBytes = 256

// running is an operation on a WebSocket.
type running struct {
	id     string
	cancel context.CancelFunc
}

// head is the start of a message of the operation.
func (r *running) head(kind string) string {
	id, _ := json.Marshal(r.id) // a string always encodes
	return fmt.Sprintf(`{"id":%s,"type":%q`, id, kind)
}

// start subscribes before it returns, so that a client's next message finds the
// subscription in place. Its error closes the connection.
func (c *connection) start(session context.Context, grant domain.Grant, m message) error {
	request, err := decodeRequest(m.Payload)
	if err != nil || m.ID == "" || len(m.ID) > maxIDBytes {
		return closeBadMessage
	}
	ctx, cancel := context.WithCancel(session)
	op := &running{id: m.ID, cancel: cancel}
	count, added := c.operations.add(op)
	if !added {
		cancel()
		return closeDuplicateID
	}
	done := func() {
		cancel()
		c.operations.done(op)
		c.closeIfExpired(session)
	}

	operation, errs := c.prepare(ctx, grant, request, count)
	var subscription *engine.Subscription
	if errs == nil && operation.IsSubscription() {
		subscription, errs = operation.Subscribe(ctx)
	}
	switch {
	case errs != nil:
		c.fail(ctx, op, errs)
		done()
	case subscription != nil:
		c.spawn(func() { defer done(); c.stream(ctx, op, subscription) })
	default:
		c.spawn(func() { defer done(); c.answer(ctx, op, operation) })
	}
	return nil
}

func (c *connection) prepare(ctx context.Context, grant domain.Grant, request engine.Request, count int) (*engine.Operation, gqlerror.List) {
	if expired(ctx) {
		return nil, c.Engine.Errors(ctx, errTokenExpired)
	}
	if count > c.MaxOperations {
		return nil, c.Engine.Errors(ctx, &domain.FieldError{
			Field:   "subscribe",
			Problem: fmt.Sprintf("this connection is at its limit of %d subscriptions and other operations", c.MaxOperations),
			Fix:     "complete one, or open another connection",
		})
	}
	return c.Engine.Prepare(ctx, grant, request)
}

func (c *connection) answer(ctx context.Context, op *running, operation *engine.Operation) {
	operation.Execute(ctx, func(response []byte) {
		if wanted(ctx) && c.socket.send(op.head("next")+`,"payload":`, response) == nil {
			c.operations.release(op)
			_ = c.socket.send(op.head("complete"), nil) // a failure closes the socket
		}
	}, func() { _ = c.socket.wire.Close() }) // which fails the write
}

// stream never says "complete", after which a client would not reconnect.
func (c *connection) stream(ctx context.Context, op *running, subscription *engine.Subscription) {
	next := op.head("next") + `,"payload":`
	errs := c.follow(ctx, subscription, func(responses [][]byte) error { return c.socket.send(next, responses...) })
	if errs != nil {
		c.fail(ctx, op, errs)
	} else if ctx.Err() == nil {
		c.end(closeTryAgain)
	}
}

func (c *connection) fail(ctx context.Context, op *running, errs gqlerror.List) {
	if wanted(ctx) {
		c.operations.release(op)
		_ = c.socket.send(op.head("error")+`,"payload":`, engine.EncodeErrors(errs)) // a failure closes the socket
	}
}

// wanted is false once the client has stopped the operation, or the connection is closing.
func wanted(ctx context.Context) bool { return ctx.Err() == nil || expired(ctx) }

// closeIfExpired closes a connection whose token has expired, once each operation has sent its error.
func (c *connection) closeIfExpired(session context.Context) {
	if expired(session) && c.operations.idle() {
		c.end(closeForbidden)
	}
}

// operations are those of one connection.
type operations struct {
	// mu guards the fields below.
	mu sync.Mutex
	// byID frees an id before its operation's last message, since a client may then reuse it at once.
	byID map[string]*running
	// unfinished also counts those that have yet to send that message.
	unfinished int
}

// add returns how many ids are now in use, or false if op's was already.
func (o *operations) add(op *running) (count int, added bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID[op.id] != nil {
		return 0, false
	}
	o.byID[op.id] = op
	o.unfinished++
	return len(o.byID), true
}

func (o *operations) stop(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if op := o.byID[id]; op != nil {
		op.cancel()
		delete(o.byID, id)
	}
}

func (o *operations) release(op *running) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID[op.id] == op {
		delete(o.byID, op.id)
	}
}

func (o *operations) done(op *running) {
	o.release(op)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unfinished--
}

func (o *operations) idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unfinished == 0
}
