package redis

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// monitorPing is long, since every worker of the fleet pings.
	monitorPing = 15 * time.Second
	// monitorRetry is the mean pause between attempts to reconnect.
	monitorRetry = 500 * time.Millisecond
)

// announceScript takes the channel, the notice, the TTL, and then the fields. It
// publishes only if the record has changed or its TTL has become shorter. HSET is
// its first write, because only that one is refused when memory has run out.
const announceScript = `
local key, ttl = KEYS[1], tonumber(ARGV[3])
local old = redis.pcall('HGETALL', key)
if old.err then redis.call('DEL', key) end
local stale, changed = {}, redis.call('PTTL', key) > ttl
for i = 1, #old, 2 do stale[old[i]] = old[i + 1] end
for i = 4, #ARGV, 2 do
  changed = changed or not stale[ARGV[i]] or (ARGV[i] ~= 'health_status' and stale[ARGV[i]] ~= ARGV[i + 1])
  stale[ARGV[i]] = nil
end
redis.call('HSET', key, unpack(ARGV, 4))
redis.call('PEXPIRE', key, ARGV[3])
for name in pairs(stale) do
  redis.call('HDEL', key, name)
  changed = true
end
if changed then redis.pcall('PUBLISH', ARGV[1], ARGV[2]) end
return 1`

// withdrawScript says goodbye first, so that no watcher takes the removal for a
// crash. It removes the record even if it may not publish.
const withdrawScript = `
local published = redis.pcall('PUBLISH', ARGV[1], ARGV[2])
redis.call('DEL', KEYS[1])
return published`

// Announcer is a [ports.Announcer] in Redis.
type Announcer struct {
	client *client
	layout layout
	log    *slog.Logger
}

var _ ports.Announcer = (*Announcer)(nil)

// NewAnnouncer returns a worker's side of group at url. A bad argument is a
// [*domain.FieldError]. log may be nil.
func NewAnnouncer(url, group string, log *slog.Logger) (*Announcer, error) {
	client, layout, err := open(url, group)
	if err != nil {
		return nil, err
	}
	return &Announcer{client: client, layout: layout, log: cmp.Or(log, slog.Default())}, nil
}

// Close closes the connections. It withdraws nothing.
func (a *Announcer) Close() error { return a.client.Close() }

// Address implements [ports.Announcer].
func (a *Announcer) Address() string { return a.client.address }

// Announce implements [ports.Announcer], in one round trip.
func (a *Announcer) Announce(ctx context.Context, r domain.Record, ttl time.Duration) error {
	fields, err := record.EncodeHash(r, a.layout.group, time.Now())
	if err = cmp.Or(err, record.CheckTTL(ttl)); err != nil {
		return err
	}
	args := []any{ttl.Milliseconds()}
	for _, field := range fields {
		args = append(args, field.Name, field.Value)
	}
	return a.run(ctx, "write the record", announceScript, notice{announceEvent, r.InstanceID, r.Authority, ""}, args...)
}

// Withdraw implements [ports.Announcer], in one round trip.
func (a *Announcer) Withdraw(ctx context.Context, r domain.Record) error {
	return a.WithdrawFor(ctx, r, "")
}

// WithdrawFor implements [ports.FailureWithdrawer].
func (a *Announcer) WithdrawFor(ctx context.Context, r domain.Record, reason domain.Reason) error {
	if err := record.CheckGoodbye(domain.Goodbye{Authority: r.Authority, InstanceID: r.InstanceID}); err != nil {
		return err
	}
	return a.run(ctx, "say goodbye", withdrawScript, notice{goodbyeEvent, r.InstanceID, r.Authority, reason})
}

func (a *Announcer) run(ctx context.Context, action, script string, n notice, args ...any) error {
	message, err := json.Marshal(n)
	if err != nil {
		return err
	}
	args = append([]any{a.layout.hintChannel(), message}, args...)
	_, err = do(ctx, action, func() (any, error) {
		return a.client.Eval(ctx, script, []string{a.layout.key(n.ID)}, args...).Result()
	})
	return err
}

// Monitor keeps an idle connection to each master. Its first connection counts
// as a change too.
func (a *Announcer) Monitor(ctx context.Context, changed func()) {
	for {
		connected := false
		err := a.holdConnections(ctx, func() {
			connected = true
			changed()
		})
		if connected && ctx.Err() == nil {
			a.log.Debug("connection to Redis broke", "backend", a.Address(), "error", err)
			changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(monitorRetry/2 + rand.N(monitorRetry)):
		}
	}
}

// holdConnections calls connected once every master answers, and returns when one does not.
func (a *Announcer) holdConnections(ctx context.Context, connected func()) error {
	masters, err := await(ctx, func() ([]*goredis.Client, error) { return a.client.masters(ctx) })
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	holds, ctx := errgroup.WithContext(ctx)
	subscriptions := make([]*subscription, len(masters))
	for i, master := range masters {
		if subscriptions[i], err = subscribe(ctx, master, a.layout.quietChannel(), monitorPing); err != nil {
			return err
		}
		defer subscriptions[i].close()
	}
	connected()
	for _, s := range subscriptions {
		holds.Go(func() error { return s.receive(ctx, func(*goredis.Message) {}) })
	}
	return holds.Wait()
}
