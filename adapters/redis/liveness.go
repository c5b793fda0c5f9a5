package redis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Where Backend.AI's coordinator keeps, by authority, the epoch seconds of each
// worker's last heartbeat.
const (
	livenessDB  = 2
	livenessKey = "proxy-worker.last_seen"
)

// forgetScript takes the least age in seconds, and then the authorities.
const forgetScript = `
local time = redis.call('TIME')
local newest = time[1] + time[2] / 1e6 - ARGV[1]
for i = 2, #ARGV do
  local seen = tonumber(redis.call('HGET', KEYS[1], ARGV[i]))
  if seen and seen <= newest then redis.call('HDEL', KEYS[1], ARGV[i]) end
end
return 1`

// Liveness is a [ports.BackendAILiveness]. Ages are by Redis's clock, never ours.
type Liveness struct {
	client *client
}

var _ ports.BackendAILiveness = (*Liveness)(nil)

// NewLiveness returns the table at url, in database 2 unless url names another.
// A bad URL is a [*domain.FieldError].
func NewLiveness(url string) (*Liveness, error) {
	client, err := newClient(url, livenessDB)
	if err != nil {
		return nil, asLivenessError(err)
	}
	return &Liveness{client}, nil
}

// Close closes the connections.
func (l *Liveness) Close() error { return l.client.Close() }

// Ages leaves out an entry that does not parse as a time.
func (l *Liveness) Ages(ctx context.Context) (map[string]time.Duration, error) {
	return do(ctx, "read Backend.AI's heartbeats", func() (map[string]time.Duration, error) {
		pipe := l.client.Pipeline()
		entries, now := pipe.HGetAll(ctx, livenessKey), pipe.Time(ctx)
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, err
		}
		ages := make(map[string]time.Duration, len(entries.Val()))
		for authority, entry := range entries.Val() {
			if seenAt := record.ParseTime(entry); !seenAt.IsZero() {
				ages[authority] = max(now.Val().Sub(seenAt), 0)
			}
		}
		return ages, nil
	})
}

// Forget implements [ports.BackendAILiveness].
func (l *Liveness) Forget(ctx context.Context, authorities []string, minAge time.Duration) error {
	for batch := range slices.Chunk(authorities, readBatch) {
		args := []any{minAge.Seconds()}
		for _, authority := range batch {
			args = append(args, authority)
		}
		_, err := do(ctx, "forget Backend.AI's heartbeats", func() (any, error) {
			return l.client.Eval(ctx, forgetScript, []string{livenessKey}, args...).Result()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func asLivenessError(err error) error {
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		fault.Field = "backendai-redis"
	}
	return err
}
