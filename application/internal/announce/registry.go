package announce

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

type registryPath struct {
	instance    Instance
	registry    ports.Announcer
	outage      *Outage
	log         *slog.Logger
	keepalive   *keepalive
	announceNow pace.Flag

	announced    bool
	failingSince time.Time
}

// ToRegistry announces the instance in registry, and reports failures to outage.
func ToRegistry(instance Instance, registry ports.Announcer, outage *Outage) Path {
	p := &registryPath{instance: instance, registry: registry, outage: outage, announceNow: pace.NewFlag()}
	p.log = instance.Log.With("registry", registry.Address())
	p.keepalive = newKeepalive(instance, registry, outage, p.log, p.announceNow)
	return p
}

func (p *registryPath) Keep(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { p.registry.Monitor(ctx, p.announceNow.Raise) })
	// The keepalive goes first, since a record counts only with it.
	startedAt := time.Now()
	p.keepalive.renew(ctx)
	beside.Go(func() { p.keepalive.keep(ctx, startedAt) })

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
		if !pace.Wait(ctx, time.Until(due), p.announceNow) {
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
	return p.registry.Announce(ctx, p.keepalive.record(), p.instance.TTL)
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
		p.log.Info("announced", "heartbeat", p.instance.Heartbeat, "ttl", p.instance.TTL, "keepalive_timeout", p.keepalive.record().Keepalive)
	}
	p.announced = true
}

// Leave withdraws even what never seemed to be announced, since a write can land
// and its reply be lost.
func (p *registryPath) Leave(ctx context.Context, reason domain.Reason) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var err error
	if withdrawer, ok := p.registry.(ports.FailureWithdrawer); ok && reason != "" {
		err = withdrawer.WithdrawFor(ctx, p.instance.Record, reason)
	} else {
		err = p.registry.Withdraw(ctx, p.instance.Record)
	}
	if err != nil {
		p.log.Warn("cannot withdraw from the registry; the record will expire by itself", "ttl", p.instance.TTL, "error", err)
		return
	}
	p.log.Info("withdrawn")
}

// HandOver drops the record's claim, so that it lasts for its TTL without a keepalive.
func (p *registryPath) HandOver(ctx context.Context) {
	if !p.keepalive.claimed.Swap(false) {
		return
	}
	if err := p.announce(ctx); err != nil {
		p.log.Warn("cannot hand the record over; the worker is LOST once its keepalive lapses", "error", err)
	}
}
