package liveness

import (
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// DirectTimer times directly registered instances out. The database measures
// their silence, since any coordinator may take a heartbeat. Silence counts only
// while we and the database have been able to take heartbeats.
type DirectTimer struct {
	timeout, tick time.Duration
	// listeningSince is the end of the latest gap in which heartbeats may have been lost.
	listeningSince time.Time
	checkedAt      time.Time
}

// NewDirectTimer starts every timeout afresh. Heartbeats are saved, and timeouts
// checked, once each tick.
func NewDirectTimer(timeout, tick time.Duration, now time.Time) DirectTimer {
	return DirectTimer{timeout: timeout, tick: tick, listeningSince: now, checkedAt: now}
}

// Limit is the longest silence that is allowed. It includes the tick by which a
// heartbeat may reach the database late.
func (d *DirectTimer) Limit() time.Duration { return d.timeout + d.tick }

// Checked observes a request to the database, and for how long heartbeats have
// been failing to reach it.
func (d *DirectTimer) Checked(answered bool, unsavedFor time.Duration, now time.Time) {
	// A shorter gap cannot cost a worker its three heartbeats, and to start afresh
	// at every one would keep the dead ALIVE on a busy machine.
	harmless := max(d.timeout/4, min(stallAfter, d.timeout/2))
	if !answered || max(now.Sub(d.checkedAt)-d.tick, unsavedFor) > harmless {
		d.listeningSince = now
	}
	d.checkedAt = now
}

// Committed observes the end of the commit of timeouts. However long that took,
// it was no gap in taking heartbeats.
func (d *DirectTimer) Committed(answered bool, now time.Time) {
	d.checkedAt = now
	d.Checked(answered, 0, now)
}

// Deadline is the earliest time at which an instance can be timed out.
func (d *DirectTimer) Deadline() time.Time { return d.listeningSince.Add(d.Limit()) }

// Expire returns the endings of one worker's instances that a check found silent.
// stored is read under the log's lock, and spares an instance that has registered
// again or sent a heartbeat since the check.
func (d *DirectTimer) Expire(instanceIDs []string, stored domain.Stored) (evidence domain.Evidence) {
	for _, id := range instanceIDs {
		if silence, known := stored.DirectSilence[id]; !known || silence > d.Limit() {
			evidence.Ended = append(evidence.Ended, domain.Ending{Backend: domain.DirectBackend, InstanceID: id, Reason: domain.HeartbeatExpired})
		}
	}
	return evidence
}
