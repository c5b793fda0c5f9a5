package resolver

import (
	"context"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Stream is the source behind a subscription, which its resolver fills in.
//
// gqlgen takes payloads from a channel, which cannot carry an error and needs a
// goroutine to feed it. So the subscriber pulls a run from the Stream instead,
// and puts each payload on the channel just before it asks gqlgen to execute it.
type Stream struct {
	// Next blocks until there is something to send, or says why there never will be.
	Next  func(context.Context) (Run, error)
	Close func()
	// Batch is how many payloads may share one read of a costly field. The subscriber sets it.
	Batch int
	// Payloads is where the subscriber keeps gqlgen's channel.
	Payloads any
}

// Run is some payloads, in order.
type Run struct {
	// Keys has one entry for each payload.
	Keys []Key
	// Offer puts payload i on gqlgen's channel. Each call has a higher i than the last.
	Offer func(i int)
}

// Key is equal for payloads that are built from the same event and the same
// view of its worker. It is zero for a payload that is one subscriber's alone.
type Key struct {
	Seq    int64
	Worker *domain.Worker
}

type streamKey struct{}

// WithStream gives a subscription's resolver the stream to fill in.
func WithStream(ctx context.Context, stream *Stream) context.Context {
	return context.WithValue(ctx, streamKey{}, stream)
}

// StreamOf returns what [WithStream] was given.
func StreamOf(ctx context.Context) *Stream { return ctx.Value(streamKey{}).(*Stream) }
