package ports

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// KeepaliveWriter is an optional part of an [Announcer]. Without it, records in that
// registry claim no keepalive.
type KeepaliveWriter interface {
	// KeepAlive makes the record's keepalive last for record.Keepalive from now, and
	// reports whether it had to create it, which causes a hint. A renewal causes none.
	// It may overlap other calls for the record. [Announcer.Withdraw] leaves the
	// keepalive to lapse. A denial wraps [domain.ErrForbidden].
	KeepAlive(ctx context.Context, record domain.Record) (created bool, err error)
}

// KeepaliveReader is an optional part of a [Registry]. Without it, a record's claim
// of a keepalive is ignored. Both methods leave out an instance that has none, and a
// denial wraps [domain.ErrForbidden].
type KeepaliveReader interface {
	// Keepalives returns how long each has left, or zero if a hint will tell of its lapse.
	Keepalives(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error)
	// KeepalivesLeft returns how long each has left, to the second at least. It may
	// cost a request for each.
	KeepalivesLeft(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error)
}
