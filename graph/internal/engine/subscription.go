package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/resolver"
)

// flushBytes is how much of a burst goes into one write.
const flushBytes = 32 << 10

// Subscription is one client's stream of responses.
type Subscription struct {
	engine  *Engine
	stream  resolver.Stream
	respond graphql.ResponseHandler
	context *graphql.OperationContext
	grant   domain.Grant
	shape   shape
	lane    *lane
	release func()
	// unsent holds room for the latest response, if that is large.
	unsent *meter
}

// Subscribe fixes the cursor at which the subscription starts. Unless it
// fails, the caller must call [Subscription.Run] with the same ctx.
func (o *Operation) Subscribe(ctx context.Context) (*Subscription, gqlerror.List) {
	e := o.engine
	fields := graphql.CollectFields(o.context, o.context.Operation.SelectionSet, []string{"Subscription"})
	if len(fields) != 1 {
		return nil, e.Errors(ctx, &domain.FieldError{Field: "query", Problem: "must subscribe to exactly one field, and not skip it"})
	}
	select {
	case e.subscriptions <- struct{}{}:
	default:
		return nil, e.Errors(ctx, fmt.Errorf("%w: this coordinator is at its limit of %d subscriptions; try later, or another", domain.ErrUnavailable, cap(e.subscriptions)))
	}
	release := e.kept.add(o)
	if release == nil {
		<-e.subscriptions
		return nil, e.Errors(ctx, fmt.Errorf("%w: this coordinator's subscriptions hold %d MiB of requests; send one text with variables, or try another", domain.ErrUnavailable, maxKeptBytes>>20))
	}
	s := &Subscription{engine: e, context: o.context, grant: o.grant, shape: shapeOf(o.context, fields[0].Field, o.grant.Role), lane: e.lanes.of(o.price, true)}
	s.release = func() { release(); <-e.subscriptions }
	s.stream.Batch = max(1, int(lightValues/o.price.values))
	s.dispatch(ctx)
	if s.stream.Next == nil {
		s.release()
		return nil, s.respond(ctx).Errors
	}
	return s, nil
}

// dispatch makes a new handler, with a new buffer, for the same stream.
func (s *Subscription) dispatch(ctx context.Context) {
	s.respond, _ = s.engine.executor.DispatchOperation(resolver.WithStream(ctx, &s.stream), s.context)
}

// subscribeOnce calls a subscription's resolver at the first dispatch only.
func subscribeOnce(ctx context.Context, resolve graphql.Resolver) (_ any, err error) {
	stream := resolver.StreamOf(ctx)
	if stream.Next == nil {
		stream.Payloads, err = resolve(ctx)
	}
	return stream.Payloads, err
}

// Run calls send with JSON responses, in order, and several at once in a burst.
// send must not keep the slice or change a response. A stream has no natural
// end: Run returns why it had to stop, or nothing if ctx ended or send failed.
func (s *Subscription) Run(ctx context.Context, send func(responses [][]byte) error) gqlerror.List {
	defer s.release()
	defer s.stream.Close()
	defer s.sent()
	ctx = graphql.WithOperationContext(resolver.WithGrant(ctx, s.grant), s.context)
	var pending [][]byte
	for {
		run, err := s.stream.Next(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return s.engine.Errors(ctx, err)
		}
		size := 0
		for i, key := range run.Keys {
			response, errs := s.engine.payloads.get(ctx, s.shape, key, func() ([]byte, gqlerror.List) { return s.execute(ctx, run, i) })
			if ctx.Err() != nil {
				return nil
			}
			if errs != nil {
				// To go on would leave a gap. The client resumes from the last event that it got.
				return errs
			}
			pending, size = append(pending, response), size+len(response)
			if size >= flushBytes || s.unsent != nil || i == len(run.Keys)-1 {
				if send(pending) != nil {
					return nil
				}
				s.sent()
				clear(pending)
				pending, size = pending[:0], 0
			}
		}
	}
}

func (s *Subscription) sent() {
	if s.unsent != nil {
		s.unsent.sent()
		s.unsent = nil
	}
}

func (s *Subscription) execute(ctx context.Context, run resolver.Run, i int) ([]byte, gqlerror.List) {
	if err := s.lane.turns.Acquire(ctx, 1); err != nil {
		return nil, s.engine.Errors(ctx, err)
	}
	m := s.engine.newMeter(s.lane, maxEventBytes)
	defer m.endTurn()
	run.Offer(i)
	response := s.respond(context.WithValue(ctx, meterKey{}, m))
	if m.takeRoom(ctx) && m.room > 0 {
		s.unsent = m
	}
	switch {
	case m.err() != nil:
		return nil, s.engine.Errors(ctx, m.err())
	case response == nil:
		return nil, s.engine.Errors(ctx, ctx.Err())
	case len(response.Errors) > 0:
		return nil, response.Errors
	case len(response.Data) > maxSharedBytes:
		s.dispatch(ctx) // or gqlgen would keep a buffer of this size for good
	}
	return slices.Concat([]byte(dataHead), response.Data, []byte("}")), nil
}
