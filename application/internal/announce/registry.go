package announce

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/ports"
)

type registryPath struct {
	instance Instance
	registry ports.Announcer
	outage   *Outage
	log      *slog.Logger

	announced    bool
	failingSince time.Time
}

// ToRegistry announces the instance in registry, and reports failures to outage.
func ToRegistry(instance Instance, registry ports.Announcer, outage *Outage) Path {
	return &registryPath{instance: instance, registry: registry, outage: outage, log: instance.Log.With("registry", registry.Address())}
}

func (p *registryPath) Keep(ctx context.Context) {
	reconnected := pace.NewFlag()
	var monitor sync.WaitGroup
	defer monitor.Wait()
	monitor.Go(func() { p.registry.Monitor(ctx, reconnected.Raise) })

	// Several retries fit between a missed heartbeat and the record's expiry.
	backoff := newBackoff(min(p.instance.slack()/4, p.instance.Heartbeat))
	for {
		due := time.Now().Add(p.instance.Heartbeat)
		err := p.announce(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			p.failed(err)
			due = time.Now().Add(backoff.Next())
		} else {
			p.succeeded()
			backoff.Reset()
		}
		if !pace.Wait(ctx, time.Until(due), reconnected) {
			return
		}
	}
}

// announce counts a slow heartbeat as an outage without giving up on it: by the
// time that a silent registry times out, the record may have expired.
func (p *registryPath) announce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if p.announced {
		overdue := time.AfterFunc(p.instance.slack()/4, p.outage.join)
		defer func() {
			if !overdue.Stop() {
				p.outage.leave()
			}
		}()
	}
	return p.registry.Announce(ctx, p.instance.Record, p.instance.TTL)
}

func (p *registryPath) failed(err error) {
	if p.failingSince.IsZero() {
		p.failingSince = time.Now()
		p.outage.join()
		p.log.Warn("cannot announce in the registry; still running, and retrying until it answers", "error", err)
	}
}

func (p *registryPath) succeeded() {
	switch {
	case !p.failingSince.IsZero():
		p.log.Info("announced: the registry answers again", "failed_for", time.Since(p.failingSince).Round(time.Millisecond))
		p.failingSince = time.Time{}
		p.outage.leave()
	case !p.announced:
		p.log.Info("announced", "heartbeat", p.instance.Heartbeat, "ttl", p.instance.TTL)
	}
	p.announced = true
}

// Leave withdraws even what never seemed to be announced, since a write can land
// and its reply be lost.
func (p *registryPath) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := p.registry.Withdraw(ctx, p.instance.Record); err != nil {
		p.log.Warn("cannot withdraw from the registry; the record will expire by itself", "ttl", p.instance.TTL, "error", err)
		return
	}
	p.log.Info("withdrawn")
}
