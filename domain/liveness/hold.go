package liveness

import (
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Why a worker is held, and when it is let go.
//
// A registry that was disturbed may have lost the records of live workers. So for
// one Grace (--loss-grace) after each disturbance it is in doubt, and an instance
// whose record is missing or silent is Held: it goes on counting. The API calls a
// worker held while it has such an instance, and no Live one in any registry.
// Trust.disturbance lists the disturbances.
//
// A Held instance is Live again once its record is back; a record with no TTL or
// lease must also have changed. Otherwise it is let go at the first of these, and
// its worker turns LOST unless another instance counts:
//
//   - the end of its hold, unless a later disturbance has renewed the doubt;
//   - the end of its fourth hold under one leader (maxHolds), whatever the doubt;
//   - if it lacks its keepalive: MaxSilence after the last disturbance, MaxSilence of
//     a registry that answers, or a lapse in another registry that is trusted;
//   - its goodbye;
//   - a forced refresh, which calls Trust.EndHold.
//
// While the registry does not answer, only a goodbye or such a lapse lets anything go.
//
// A keepalive that lapses together with most others is held too, in any registry,
// until MaxSilence after its last renewal: see silence.go. So is whatever may have been
// evicted: see eviction.go.

const (
	// maxHolds ends an instance even in a registry that is disturbed again and again.
	maxHolds = 4
	// stallAfter is a gap between answers in which a short-lived record could
	// expire, whether the registry stood still or we did.
	stallAfter = 2 * time.Second
)

// hold reports whether a Suspect or Held instance goes on counting, and sets its
// deadline to the end of the hold.
func (i *Instance) hold(trust Trust, now time.Time) bool {
	return i.holdInDoubt(trust, now) || i.holdEvicted(trust, now)
}

func (i *Instance) holdInDoubt(trust Trust, now time.Time) bool {
	switch {
	case i.lacksKeepalive():
		return i.holdLapse(trust, now)
	case trust.State(now) != InDoubt:
		return false
	case i.state == Held && now.Before(i.deadline):
		return true
	case i.holds == maxHolds:
		return false
	}
	i.state, i.deadline = Held, trust.HoldUntil
	i.holds++
	return true
}

// TrustState says what a missing record means.
type TrustState uint8

// The states of a registry.
const (
	// Trusted means that a missing record ends its instance.
	Trusted TrustState = iota
	// InDoubt means that a missing record starts a hold.
	InDoubt
	// Unavailable means that the latest probe failed, and nothing can be concluded.
	Unavailable
)

// Unconfigured is the identity's name for a registry that has stored instances
// but is no longer configured. It is treated as one that was emptied.
const Unconfigured = "withdrawn"

// Trust is what the probes of one registry have shown. Set Grace, and leave the
// other fields to the methods.
type Trust struct {
	// Grace is how long the registry stays in doubt after a disturbance.
	Grace    time.Duration
	Identity domain.RegistryIdentity
	// Failure and FailingSince are set while the registry is Unavailable.
	Failure      error
	FailingSince time.Time
	// HoldUntil and HoldReason are set from a disturbance until the first answer
	// after the grace.
	HoldUntil  time.Time
	HoldReason string

	// SilentAt is when a sample of keepalives last showed most of the fleet silent.
	SilentAt time.Time
	// EvictedAt is when the registry's count of evictions was last seen to change.
	EvictedAt time.Time

	evictions  int64
	answeredAt time.Time
	// uptime is a clock that runs only while the registry answers.
	uptime time.Duration
	// restoredDoubt is a disturbance that only an earlier leader saw. Its hold
	// starts at the next answer.
	restoredDoubt string
}

// State returns the state at the given time.
func (t *Trust) State(now time.Time) TrustState {
	switch {
	case t.Failure != nil:
		return Unavailable
	case now.Before(t.HoldUntil):
		return InDoubt
	}
	return Trusted
}

// Failed observes a probe that got no answer.
func (t *Trust) Failed(err error, now time.Time) {
	if t.Failure == nil {
		t.FailingSince = now
	}
	t.Failure = err
}

// Answered observes a probe's answer, and reports whether it starts a hold.
// Answers can overtake each other, so a lower revision is judged against before:
// the Identity when this probe was sent.
func (t *Trust) Answered(before, identity domain.RegistryIdentity, now time.Time) (disturbed bool) {
	t.noteEvictions(identity.Evictions, now)
	identity.Evictions = 0
	rewound := identity.Revision < before.Revision
	reason := t.disturbance(identity, rewound, now)
	if identity.Name != t.Identity.Name || rewound || identity.Revision > t.Identity.Revision {
		t.Identity = identity
	}
	if gap := now.Sub(t.answeredAt); t.Failure == nil && gap <= stallAfter {
		t.uptime += gap
	}
	t.answeredAt, t.restoredDoubt, t.Failure, t.FailingSince = now, "", nil, time.Time{}
	if reason != "" {
		t.HoldUntil, t.HoldReason = now.Add(t.Grace), reason
	} else if !now.Before(t.HoldUntil) {
		t.HoldUntil, t.HoldReason = time.Time{}, ""
	}
	return reason != ""
}

const wasUnavailable = "the registry was unavailable"

// disturbance says why records may be missing through no fault of their workers.
// It is empty if nothing has happened since the last answer.
func (t *Trust) disturbance(identity domain.RegistryIdentity, rewound bool, now time.Time) string {
	replaced := t.Identity.Name != "" && identity.Name != t.Identity.Name
	switch gap := now.Sub(t.answeredAt); {
	case replaced && identity.Name == Unconfigured:
		return "the registry is no longer configured"
	case replaced:
		return "the registry was restarted, flushed or failed over"
	case rewound:
		return "the registry was restored to an earlier revision"
	case t.Failure != nil:
		return wasUnavailable
	case !t.answeredAt.IsZero() && gap > stallAfter:
		return fmt.Sprintf("the registry, or this coordinator, stalled for %s", gap.Round(100*time.Millisecond))
	}
	return t.restoredDoubt
}

// EndHold trusts the registry again, and its silent fleet to be dead.
func (t *Trust) EndHold() {
	t.HoldUntil, t.HoldReason, t.SilentAt, t.EvictedAt = time.Time{}, "", time.Time{}, time.Time{}
}

// EndHoldsBefore forgets the disturbances up to a forced refresh that another coordinator
// served: this one's probes saw them too, and were not told of the refresh.
func (t *Trust) EndHoldsBefore(forcedAt time.Time) {
	if !t.HoldUntil.Add(-t.Grace).After(forcedAt) {
		t.HoldUntil, t.HoldReason = time.Time{}, ""
	}
	for _, at := range []*time.Time{&t.SilentAt, &t.EvictedAt} {
		if !at.After(forcedAt) {
			*at = time.Time{}
		}
	}
}

// Restore adds what the last leader knew, so that a change of leader neither
// starts a hold nor cuts one short. clockAhead is the database's clock less ours.
func (t *Trust) Restore(saved domain.BackendMemory, hasInstances bool, clockAhead time.Duration, now time.Time) {
	switch {
	case saved.Identity.Name == "" && hasInstances:
		t.restoredDoubt = "the registry's identity was not recorded"
	case saved.Failing:
		t.restoredDoubt = wasUnavailable
	}
	if saved.Identity.Name != "" && (saved.Identity.Name != t.Identity.Name || saved.Identity.Revision > t.Identity.Revision) {
		t.Identity = saved.Identity
	}
	if left := min(saved.HoldUntil.Add(-clockAhead).Sub(now), t.Grace); left > 0 && now.Add(left).After(t.HoldUntil) {
		t.HoldUntil, t.HoldReason = now.Add(left), saved.HoldReason
	}
}

// Saved is what the next leader passes to [Trust.Restore].
func (t *Trust) Saved(backend string, clockAhead time.Duration) domain.BackendMemory {
	saved := domain.BackendMemory{
		Backend: backend, Identity: t.Identity, HoldReason: t.HoldReason, Failing: t.Failure != nil || t.restoredDoubt != "",
	}
	if !t.HoldUntil.IsZero() {
		saved.HoldUntil = t.HoldUntil.Add(clockAhead).Round(0)
	}
	return saved
}
