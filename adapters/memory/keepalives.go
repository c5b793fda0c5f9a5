package memory

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// KeepAlive implements [ports.KeepaliveWriter].
func (r *Registry) KeepAlive(ctx context.Context, record domain.Record) (created bool, err error) {
	err = r.locked(ctx, func() {
		created = !time.Now().Before(r.keepalives[record.InstanceID])
		if r.keepalives[record.InstanceID] = time.Now().Add(record.Keepalive); created {
			r.hints.send(ports.Hint{Touched: []string{record.InstanceID}})
		}
	})
	return created, err
}

// Keepalives implements [ports.KeepaliveReader].
func (r *Registry) Keepalives(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	found := map[string]time.Duration{}
	return found, r.locked(ctx, func() {
		for _, id := range instanceIDs {
			if left := time.Until(r.keepalives[id]); left > 0 {
				found[id] = left
			}
		}
	})
}

// KeepalivesLeft implements [ports.KeepaliveReader].
func (r *Registry) KeepalivesLeft(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	return r.Keepalives(ctx, instanceIDs)
}
