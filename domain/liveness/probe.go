package liveness

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// BackendAI is the instance id under which a [Target] keeps the heartbeats that its
// worker sends to Backend.AI's coordinator.
const BackendAI = ""

// Result is what one check of an address showed.
type Result uint8

// The results of a check.
const (
	// Answered is any reply that is no server error.
	Answered Result = iota
	// Refused means that nothing listens, or that a firewall says so.
	Refused
	// Hung means that a new connection was accepted, and no answer came.
	Hung
	// Failed is anything else, which may well be our own network.
	Failed
)

// credit is what a failure of an address is worth.
type credit uint8

const (
	// none is that of an address that has never answered, or has failed while its
	// worker went on sending heartbeats.
	none credit = iota
	// contradicted means that the worker has shown life since the address last answered,
	// as it does just before it opens its port. A failure needs a second witness.
	contradicted
	full
)

// Target is one address of one worker, which the leader probes. A probe can end the
// instances at that address, and never keeps one alive.
type Target struct {
	url string
	// patience is how long an address fails before that is worth a warning.
	patience time.Duration
	// instances has those at the address, by id.
	instances map[string]*probedInstance

	credit credit
	result Result
	// failure describes the latest result, and failingSince is the first of its run.
	failure                  string
	answeredAt, failingSince time.Time
	// revivedAt is when the worker last showed life against a failing address.
	revivedAt time.Time
	// lapsedAt is when an announcer's keepalive lapsed, if no heartbeat has come since.
	lapsedAt time.Time
	// heldUntil is set once it has been silent together with most of the fleet.
	heldUntil time.Time

	// report is the latest that was returned, with any newer verdict's words.
	report domain.ProbeReport
}

type probedInstance struct {
	// Heartbeats is zero where an announcer keeps a keepalive: that says nothing of its worker.
	Heartbeats
	// startedAt tells one process from the next of the same id.
	startedAt time.Time
	ended     bool
}

// NewTarget starts from what earlier leaders have stored of the address.
func NewTarget(stored domain.Probe, patience time.Duration, now time.Time) *Target {
	t := &Target{url: stored.URL, patience: patience, instances: map[string]*probedInstance{}, answeredAt: now}
	if t.report.Probe = stored; stored.Trusted {
		t.credit = full
	}
	return t
}

// Follow observes the worker's instances at the address: when each started, by id. Those
// in ended are stored as such. Any other that is new or has started again counts, and
// if that was lately, it may not have opened its port yet.
func (t *Target) Follow(startedAt map[string]time.Time, ended []string, now time.Time) {
	maps.DeleteFunc(t.instances, func(id string, _ *probedInstance) bool { _, kept := startedAt[id]; return !kept })
	for id, at := range startedAt {
		known := t.instances[id]
		if known != nil && known.startedAt.Equal(at) {
			continue
		}
		instance := &probedInstance{startedAt: at, ended: slices.Contains(ended, id)}
		if t.instances[id] = instance; known != nil {
			instance.Heartbeats = known.Heartbeats
		}
		if !instance.ended && now.Sub(at) < MaxSilence {
			t.credit, t.revivedAt, t.lapsedAt = min(t.credit, contradicted), now, time.Time{}
		}
	}
}

// Heard observes an instance's latest heartbeats. One that is later than a verdict
// cancels it, and a second, with the address still failing, takes the address's credit.
func (t *Target) Heard(id string, heartbeats Heartbeats) {
	instance := t.instances[id]
	if instance == nil || !heartbeats.at.After(instance.at) {
		return
	}
	if instance.Heartbeats = heartbeats; heartbeats.at.After(t.lapsedAt) {
		t.lapsedAt = time.Time{}
	}
	// The margin is for a heartbeat that was under way as the worker died.
	if t.failingSince.IsZero() || heartbeats.at.Sub(t.failingSince) < sameHeartbeat || heartbeats.at.Sub(t.revivedAt) < sameHeartbeat {
		return
	}
	if t.revivedAt = heartbeats.at; t.credit > none {
		t.credit--
	}
	t.revive(func(i *probedInstance) bool { return i == instance })
}

// Lapsed observes that the keepalive of an announcer of the worker has lapsed.
func (t *Target) Lapsed(now time.Time) { t.lapsedAt = now }

// Checked observes a check. failure describes any result but Answered.
func (t *Target) Checked(result Result, failure string, now time.Time) {
	if t.result, t.failure = result, failure; result != Answered {
		if t.failingSince.IsZero() {
			t.failingSince = now
		}
		return
	}
	t.credit, t.answeredAt, t.failingSince, t.heldUntil = full, now, time.Time{}, time.Time{}
	// An answer does not say who gives it: that may be a newer process.
	if !t.Counts() {
		t.revive(func(i *probedInstance) bool { return now.Sub(i.at) <= i.allowed() })
	}
}

// revive cancels the verdict on the chosen instances, and with them on those that send no heartbeats.
func (t *Target) revive(chosen func(*probedInstance) bool) {
	heard, revived := false, false
	for _, instance := range t.instances {
		if heard = heard || !instance.at.IsZero(); !instance.at.IsZero() && chosen(instance) {
			instance.ended, revived = false, true
		}
	}
	for _, instance := range t.instances {
		if instance.at.IsZero() && (revived || !heard) {
			instance.ended = false
		}
	}
}

// Counts reports whether the address has an instance that no verdict has ended.
func (t *Target) Counts() bool {
	for _, instance := range t.instances {
		if !instance.ended {
			return true
		}
	}
	return false
}

// Witness reports whether the address had been answering, so that it can show whether
// a failure is another's alone.
func (t *Target) Witness(now time.Time) bool {
	return t.credit > none && t.Counts() && now.Sub(t.answeredAt) < MaxSilence
}

// SilentFor is the time since the last answer.
func (t *Target) SilentFor(now time.Time) time.Duration { return now.Sub(t.answeredAt) }

// FailingFor is zero unless the latest check failed.
func (t *Target) FailingFor(now time.Time) time.Duration {
	if t.failingSince.IsZero() {
		return 0
	}
	return max(now.Sub(t.failingSince), 1)
}

// Hold observes that the address is silent together with most of the fleet.
func (t *Target) Hold() { t.heldUntil = t.answeredAt.Add(MaxSilence) }

// Held reports whether a hold keeps a verdict back.
func (t *Target) Held(now time.Time) bool {
	return now.Before(t.heldUntil) && t.credit > none && t.Counts()
}

// AwaitsWitnesses reports whether other hosts must be dialled, for [Target.Witnessed].
func (t *Target) AwaitsWitnesses() bool { return t.result == Refused && t.credit == full && t.Counts() }

// Witnessed observes how many other hosts were dialled after a refusal, and how many
// accepted. Without any, a refusal is believed.
func (t *Target) Witnessed(dialled, accepted int) {
	if t.AwaitsWitnesses() && (dialled == 0 || 2*accepted > dialled) {
		t.end(domain.Refused, "the leader's probe of %s was refused, so nothing listens there")
	}
}

// Judge ends the instances if the latest check calls for that. heardAsOf is a time up to
// which every heartbeat has been observed.
func (t *Target) Judge(heardAsOf, now time.Time) {
	switch {
	case t.result == Answered || t.credit == none || !t.Counts() || t.Held(now):
	case t.result == Hung && t.credit == full:
		t.end(domain.Unresponsive, "the leader's probe of %s was accepted but got no answer, so it hangs")
	case !t.lapsedAt.IsZero():
		t.end(domain.Unresponsive, "the leader's probe of %s failed and its announcer's keepalive lapsed, so its host died or is cut off")
	case t.missedHeartbeats(heardAsOf):
		t.end(domain.Unresponsive, "the leader's probe of %s failed and its heartbeat was late, so it or its host died, or is cut off")
	}
}

func (t *Target) missedHeartbeats(asOf time.Time) (missed bool) {
	for _, instance := range t.instances {
		if instance.ended || instance.at.IsZero() {
			continue
		}
		// A registration is a sign of life, but Backend.AI does not note it as a heartbeat.
		if missed = min(asOf.Sub(instance.at), asOf.Sub(t.revivedAt)) > instance.allowed(); !missed {
			return false
		}
	}
	return missed
}

func (t *Target) end(reason domain.Reason, seen string) {
	for _, instance := range t.instances {
		instance.ended = true
	}
	t.report.Verdict, t.report.Seen = reason, fmt.Sprintf(seen, t.url)
}

// Report returns what to store, if that has changed since the last call.
func (t *Target) Report(now time.Time) (report domain.ProbeReport, changed bool) {
	report = t.report
	report.Trusted, report.Ended, report.EndsRow = t.credit > none, nil, false
	for id, instance := range t.instances {
		if id == BackendAI {
			report.EndsRow = instance.ended
		} else if instance.ended {
			report.Ended = append(report.Ended, id)
		}
	}
	slices.Sort(report.Ended)
	if report.Trusted {
		report.Problem = ""
	} else if report.Problem == "" && t.FailingFor(now) >= t.patience {
		report.Problem = t.failure
	}
	changed = report.EndsRow != t.report.EndsRow || !report.Equal(t.report.Probe)
	t.report = report
	return report, changed
}
