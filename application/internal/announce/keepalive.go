package announce

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// missesToFallBack leaves the fallback one interval before the keepalive lapses.
const missesToFallBack = 2

// keepalive renews one instance's keepalive in one registry. It has a goroutine of
// its own, so that a slow heartbeat cannot make it lapse.
type keepalive struct {
	instance Instance
	writer   ports.KeepaliveWriter
	outage   *Outage
	log      *slog.Logger
	// announceNow is raised when the record may be gone, or must drop its claim.
	announceNow pace.Flag

	// claimed is false where keepalives are off, not supported or not allowed.
	claimed atomic.Bool
	misses  int
}

func newKeepalive(instance Instance, registry ports.Announcer, outage *Outage, log *slog.Logger, announceNow pace.Flag) *keepalive {
	k := &keepalive{instance: instance, outage: outage, log: log, announceNow: announceNow}
	k.writer, _ = registry.(ports.KeepaliveWriter)
	k.claimed.Store(k.writer != nil && instance.Keepalive > 0)
	return k
}

// record is the instance's record, which claims a keepalive only while we write one.
func (k *keepalive) record() domain.Record {
	record := k.instance.Record
	if !k.claimed.Load() {
		record.Keepalive = 0
	}
	return record
}

// keep follows the first renewal, which was at the given time.
func (k *keepalive) keep(ctx context.Context, renewedAt time.Time) {
	for k.claimed.Load() && pace.Sleep(ctx, time.Until(renewedAt.Add(k.instance.Keepalive))) {
		renewedAt = time.Now()
		if k.renew(ctx) {
			k.announceNow.Raise()
		}
	}
}

// renew reports whether the record should be written again.
func (k *keepalive) renew(ctx context.Context) bool {
	if !k.claimed.Load() {
		return false
	}
	timeout := max(k.instance.Keepalive, minRenewalTimeout)
	if k.misses > missesToFallBack {
		// The fallback has begun, and an overloaded registry gains from fewer, more patient tries.
		timeout = max(timeout, requestTimeout) + rand.N(timeout)
	}
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	created, err := k.writer.KeepAlive(attempt, k.instance.Record)
	switch {
	case ctx.Err() != nil:
		return false
	case errors.Is(err, domain.ErrForbidden):
		k.log.Warn("may not write keepalives, so this worker is LOST only after its TTL if it dies", "ttl", k.instance.TTL, "error", err)
		k.claimed.Store(false)
	case err != nil:
		if k.misses++; k.misses == missesToFallBack {
			k.log.Warn("cannot renew the keepalive; still running, and retrying", "error", err)
			k.outage.join()
		}
		return false
	}
	if k.misses >= missesToFallBack {
		k.outage.leave()
	}
	k.misses = 0
	return created || err != nil
}
