package liveness

import "time"

// A registry that is short of memory evicts keys, mostly those of others, and may do so
// for ever. That puts no doubt on the registry as a whole. Instead each instance that goes
// missing within Grace of an eviction is held once: for Grace, or for one more keepalive
// timeout if it claims one. Any sign that it has written again starts that hold afresh.

// EvictionReason is the reason of such a hold.
const EvictionReason = "the registry has evicted keys"

// noteEvictions takes a count at first sight as recent, since nobody can say when it rose.
func (t *Trust) noteEvictions(count int64, now time.Time) {
	if count != t.evictions {
		t.evictions, t.EvictedAt = count, now
	}
}

// holdEvicted is hold for an instance whose record or keepalive may have been evicted.
func (i *Instance) holdEvicted(trust Trust, now time.Time) bool {
	// The margin is for the reads around the hold, so that a death shows within TTL plus Grace.
	until := trust.EvictedAt.Add(trust.Grace - min(trust.Grace/10, time.Second))
	switch {
	case i.silent || !now.Before(until) || i.outvoted(now):
		return false
	case i.state == Held && !i.rewritten:
		return now.Before(i.deadline)
	}
	wait, keptAlive := i.Claim(), i.keepalive != nil && !i.keepalive.missing
	if keptAlive {
		wait /= 16 // its one hold starts when the keepalive goes too, so look often
	}
	if wait > 0 && now.Add(wait).Before(until) {
		until = now.Add(wait)
	}
	i.state, i.deadline, i.rewritten = Held, until, keptAlive
	return true
}
