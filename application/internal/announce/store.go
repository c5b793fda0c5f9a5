package announce

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/ports"
)

type storePath struct {
	instance Instance
	store    ports.Announcer
	outage   *Outage
	log      *slog.Logger

	announced    bool
	failingSince time.Time
}

// ToStore announces the instance in store, and reports failures to outage.
func ToStore(instance Instance, store ports.Announcer, outage *Outage) Path {
	return &storePath{instance: instance, store: store, outage: outage, log: instance.Log.With("store", store.Address())}
}

func (p *storePath) Keep(ctx context.Context) {
	reconnected := pace.NewFlag()
	var monitor sync.WaitGroup
	defer monitor.Wait()
	monitor.Go(func() { p.store.Monitor(ctx, reconnected.Raise) })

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
// time that a silent store times out, the record may have expired.
func (p *storePath) announce(ctx context.Context) error {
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
	return p.store.Announce(ctx, p.instance.Record, p.instance.TTL)
}

func (p *storePath) failed(err error) {
	if p.failingSince.IsZero() {
		p.failingSince = time.Now()
		p.outage.join()
		p.log.Warn("cannot announce in the discovery store; still running, and retrying until it answers", "error", err)
	}
}

func (p *storePath) succeeded() {
	switch {
	case !p.failingSince.IsZero():
		p.log.Info("announced: the discovery store answers again", "failed_for", time.Since(p.failingSince).Round(time.Millisecond))
		p.failingSince = time.Time{}
		p.outage.leave()
	case !p.announced:
		p.log.Info("announced", "heartbeat", p.instance.Heartbeat, "ttl", p.instance.TTL)
	}
	p.announced = true
}

// Leave withdraws even what never seemed to be announced, since a write can land
// and its reply be lost.
func (p *storePath) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := p.store.Withdraw(ctx, p.instance.Record); err != nil {
		p.log.Warn("cannot withdraw from the discovery store; the record will expire by itself", "ttl", p.instance.TTL, "error", err)
		return
	}
	p.log.Info("withdrawn")
}
