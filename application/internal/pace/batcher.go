package pace

import (
	"context"
	"slices"
	"sync"
)

// maxBatch keeps one request to the database short.
const maxBatch = 1000

// Batcher makes one request at a time, and lets the calls that arrive meanwhile share
// the next. So any number of callers takes one connection, and a caller that is alone
// waits for nobody. Set the exported fields before the first call.
type Batcher[In, Out any] struct {
	// Do returns an answer for each of the inputs, in their order. Its ctx ends once
	// all of their callers have left.
	Do func(ctx context.Context, inputs []In) ([]Out, error)
	// Key, if set, keeps inputs with the same key out of one batch.
	Key func(In) string

	mu      sync.Mutex // guards the rest, and each call's batch
	waiting []*call[In, Out]
	running bool
}

// Shared is a Do for callers that all want the same answer.
func Shared[Out any](do func(context.Context) (Out, error)) func(context.Context, []struct{}) ([]Out, error) {
	return func(ctx context.Context, callers []struct{}) ([]Out, error) {
		answer, err := do(ctx)
		return slices.Repeat([]Out{answer}, len(callers)), err
	}
}

type call[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
	// batch is nil while the call is waiting.
	batch *batch
}

type batch struct {
	callers int
	cancel  context.CancelFunc
}

// Call returns the answer for in, from a request that began after the call.
func (b *Batcher[In, Out]) Call(ctx context.Context, in In) (none Out, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	c := &call[In, Out]{in: in, done: make(chan struct{})}
	b.mu.Lock()
	if b.waiting = append(b.waiting, c); !b.running {
		b.running = true
		go b.run(context.WithoutCancel(ctx))
	}
	b.mu.Unlock()
	select {
	case <-c.done:
		return c.out, c.err
	case <-ctx.Done():
		b.leave(c)
		return none, ctx.Err()
	}
}

func (b *Batcher[In, Out]) leave(c *call[In, Out]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.batch == nil {
		b.waiting = slices.DeleteFunc(b.waiting, func(other *call[In, Out]) bool { return other == c })
	} else if c.batch.callers--; c.batch.callers == 0 {
		c.batch.cancel()
	}
}

// run ends when no call is waiting.
func (b *Batcher[In, Out]) run(ctx context.Context) {
	for b.runNext(ctx) {
		continue
	}
}

func (b *Batcher[In, Out]) runNext(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	calls, inputs := b.take(&batch{cancel: cancel})
	if len(calls) == 0 {
		return false
	}
	answers, err := b.Do(ctx, inputs)
	for i, c := range calls {
		if c.err = err; err == nil {
			c.out = answers[i]
		}
		close(c.done)
	}
	return true
}

func (b *Batcher[In, Out]) take(next *batch) (calls []*call[In, Out], inputs []In) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var rest []*call[In, Out]
	taken := map[string]bool{}
	for _, c := range b.waiting {
		if len(calls) == maxBatch || b.Key != nil && taken[b.Key(c.in)] {
			rest = append(rest, c)
			continue
		}
		if b.Key != nil {
			taken[b.Key(c.in)] = true
		}
		c.batch, calls, inputs = next, append(calls, c), append(inputs, c.in)
	}
	b.waiting, b.running, next.callers = rest, len(calls) > 0, len(calls)
	return calls, inputs
}
