package liveness

import "time"

// Keepalive is what one look showed of a record's keepalive.
type Keepalive struct {
	// Claim is how long it outlasts a renewal; zero if the record claims none, or we
	// may not look.
	Claim   time.Duration
	Present bool
	// Left is when to look again; zero if a hint will tell of its lapse.
	Left time.Duration
}

func (k Keepalive) lapsed() bool { return k.Claim > 0 && !k.Present }

// Silent reports whether a keepalive that is sampled has missed its renewals.
func (k Keepalive) Silent() bool { return !k.Present || k.Left < k.Claim/2 }

// keepalive is the part of an [Instance] that only a record with a claim needs.
type keepalive struct {
	claim    time.Duration
	deadline time.Time
	missing  bool
	// heldFrom is the registry's uptime when the present hold began.
	heldFrom time.Duration
	// withFleet means that it went missing together with most others.
	withFleet bool
	// lapsedElsewhereAt is when its keepalive last lapsed in another, trusted registry.
	lapsedElsewhereAt time.Time
}

// Claim is as in [Keepalive].
func (i *Instance) Claim() time.Duration {
	if i.keepalive == nil {
		return 0
	}
	return i.keepalive.claim
}

// AwaitsSample reports whether the other keepalives must be sampled before [Instance.Probed].
func (i *Instance) AwaitsSample() bool { return i.state == Suspect && i.lacksKeepalive() }

// OnlyKeepaliveDue reports whether its deadline calls for [Instance.KeptAlive]
// rather than for a read of the record.
func (i *Instance) OnlyKeepaliveDue(now time.Time) bool {
	return !i.keepaliveDeadline().IsZero() && (i.deadline.IsZero() || now.Before(i.deadline))
}

// KeptAlive observes a look at the keepalive alone, which found it with the given
// time left. A look that does not find it is followed by a read of the record.
func (i *Instance) KeptAlive(left time.Duration, now time.Time) Effects {
	if i.state == Live && i.keepalive != nil {
		i.noteKeepalive(Keepalive{Claim: i.keepalive.claim, Present: true, Left: left}, now)
	}
	return Effects{}
}

// LapsedElsewhere observes that the instance's keepalive has lapsed in another
// registry, which is trusted. Doubt of this one does not outvote that.
func (i *Instance) LapsedElsewhere(trust Trust, now time.Time) Effects {
	if i.keepalive == nil || i.authority == "" {
		return Effects{}
	}
	i.keepalive.lapsedElsewhereAt = now
	if trust.State(now) != Unavailable {
		return Effects{Read: i.state == Held}
	}
	i.keepalive.missing = true
	effects := i.becomeEnded()
	i.state = Lapsed // not Ended, which an unchanged revision could not revive
	return effects
}

func (i *Instance) lacksKeepalive() bool { return i.keepalive != nil && i.keepalive.missing }

// outvoted reports whether its keepalive has just lapsed in another, trusted registry.
func (i *Instance) outvoted(now time.Time) bool {
	return i.keepalive != nil && now.Sub(i.keepalive.lapsedElsewhereAt) < i.keepalive.claim
}

func (i *Instance) keepaliveDeadline() time.Time {
	if i.keepalive == nil || i.state != Live {
		return time.Time{}
	}
	return i.keepalive.deadline
}

func (i *Instance) noteKeepalive(k Keepalive, now time.Time) {
	if k.Claim <= 0 {
		i.keepalive = nil
		return
	}
	if i.keepalive == nil {
		i.keepalive = &keepalive{}
	}
	i.keepalive.claim, i.keepalive.missing, i.keepalive.deadline = k.Claim, !k.Present, time.Time{}
	if k.Left > 0 {
		i.keepalive.deadline = now.Add(k.Left + expiryMargin)
	}
}

// holdLapse is hold for an instance that lacks its keepalive.
func (i *Instance) holdLapse(trust Trust, now time.Time) bool {
	k := i.keepalive
	if i.state != Held {
		// The sample may be a little older, since a fleet does not come back all at once.
		k.heldFrom, k.withFleet = trust.uptime, now.Sub(trust.SilentAt) < k.claim
	}
	heldFor, left := trust.uptime-k.heldFrom, time.Duration(0)
	if i.outvoted(now) {
		return false
	}
	if trust.State(now) == InDoubt {
		// An announcer is back within a few renewals, so it needs only part of the grace.
		sinceDisturbed := trust.Grace - trust.HoldUntil.Sub(now)
		left = min(trust.HoldUntil.Sub(now), max(MaxSilence-k.claim, k.claim)-max(heldFor, sinceDisturbed))
	}
	if k.withFleet && !trust.SilentAt.IsZero() {
		left = MaxSilence - k.claim - heldFor
	}
	if left > 0 {
		i.state, i.deadline = Held, now.Add(left)
	}
	return left > 0
}
