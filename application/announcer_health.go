package application

import (
	"cmp"
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/announce"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// The timings of a probe, a worker's own or the leader's, unless they are configured.
const (
	DefaultProbeInterval = time.Second
	DefaultProbeTimeout  = 3 * time.Second
)

// plainCheckInterval is that of a health check that is no [ports.Probe].
const plainCheckInterval = 2 * time.Second

// HealthPolicy says how a worker is checked from beside it. Zero fields take their defaults.
type HealthPolicy struct {
	// Interval is 1 s for a [ports.Probe] and 2 s for any other check, or the heartbeat
	// if that is shorter.
	Interval time.Duration
	// Timeout is 3 s.
	Timeout time.Duration
	// Failures in a row, of any kind, withdraw the worker. By default that takes three,
	// except that a probe's refusal or timeout withdraws it at once.
	Failures int
	// Successes in a row announce it; one by default.
	Successes int
}

func (p HealthPolicy) validate() error {
	switch {
	case p.Failures < 0:
		return refuse("health-failures", "is negative", "use 1 or more")
	case p.Successes < 0:
		return refuse("health-successes", "is negative", "use 1 or more")
	}
	return cmp.Or(longEnough("health-interval", cmp.Or(p.Interval, minInterval)), longEnough("health-timeout", cmp.Or(p.Timeout, minInterval)))
}

func (c AnnouncerConfig) newHealth(check ports.HealthCheck) *announce.Health {
	p, interval := c.HealthPolicy, DefaultProbeInterval
	if _, isProbe := check.(ports.Probe); !isProbe {
		p.Failures, interval = cmp.Or(p.Failures, announce.BadAnswersToWithdraw), plainCheckInterval
	}
	return &announce.Health{
		Check: check, Interval: cmp.Or(p.Interval, min(interval, c.Heartbeat)), Timeout: cmp.Or(p.Timeout, DefaultProbeTimeout),
		Failures: p.Failures, Successes: cmp.Or(p.Successes, 1),
	}
}

// WatchHealth is for a caller that starts and stops announcers itself. It checks a worker
// by the config's HealthPolicy until ctx ends, and calls changed with an empty reason when
// the worker turns healthy, and with the reason and the last error when it fails. Unless
// it starts out healthy, nothing is a failure until the worker has passed.
func WatchHealth(ctx context.Context, config AnnouncerConfig, check ports.HealthCheck, healthy bool, changed func(domain.Reason, error)) {
	health := config.withDefaults().newHealth(check)
	defer health.Close()
	for ; healthy || health.AwaitHealth(ctx, nil); healthy = false {
		if !healthy {
			changed("", nil)
		}
		if reason, err := health.AwaitFailure(ctx); err != nil {
			changed(reason, err)
		}
	}
}

// Failure returns a cause with which to cancel the context of [Announcer.Run], so that its
// goodbye says that the worker has failed. The reason is a [domain.WithdrawalReason].
func Failure(reason domain.Reason) error { return announce.Withdrawal{Reason: reason} }
