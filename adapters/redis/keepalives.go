package redis

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var (
	_ ports.KeepaliveWriter = (*Announcer)(nil)
	_ ports.KeepaliveReader = (*Registry)(nil)
)

// KeepAlive implements [ports.KeepaliveWriter]. A renewal is one command, and no
// script, which costs a shared server least.
func (a *Announcer) KeepAlive(ctx context.Context, r domain.Record) (created bool, err error) {
	if err := record.CheckKeepalive(r); err != nil {
		return false, err
	}
	key := a.layout.keepalive(r.InstanceID)
	created, err = do(ctx, "renew the keepalive", func() (bool, error) {
		if renewed, err := a.client.PExpire(ctx, key, r.Keepalive).Result(); renewed || err != nil {
			return false, err
		}
		message, err := json.Marshal(notice{announceEvent, r.InstanceID, r.Authority, ""})
		if err == nil {
			err = a.client.Set(ctx, key, 1, r.Keepalive).Err()
		}
		if err == nil {
			a.client.Publish(ctx, a.layout.hintChannel(), message) // a lost hint costs only time
		}
		return err == nil, err
	})
	return created, asForbidden(err)
}

// Keepalives implements [ports.KeepaliveReader].
func (r *Registry) Keepalives(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	found := make(map[string]time.Duration, len(instanceIDs))
	for ids := range slices.Chunk(instanceIDs, readBatch) {
		pipe := r.client.Pipeline()
		for _, id := range ids {
			pipe.PTTL(ctx, r.layout.keepalive(id))
		}
		replies, err := do(ctx, "read keepalives", func() ([]goredis.Cmder, error) { return pipe.Exec(ctx) })
		if err != nil {
			return nil, asForbidden(err)
		}
		for i, id := range ids {
			// A key without a TTL would keep a dead worker ALIVE, so it is no keepalive.
			if left := replies[i].(*goredis.DurationCmd).Val(); left >= 0 {
				found[id] = max(left, time.Millisecond)
			}
		}
	}
	return found, nil
}

// KeepalivesLeft implements [ports.KeepaliveReader].
func (r *Registry) KeepalivesLeft(ctx context.Context, instanceIDs []string) (map[string]time.Duration, error) {
	return r.Keepalives(ctx, instanceIDs)
}

func asForbidden(err error) error {
	if err != nil && denied(err) {
		return fmt.Errorf("%w: %w", domain.ErrForbidden, err)
	}
	return err
}
