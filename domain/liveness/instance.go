package liveness

import (
	"math"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// State is what is known of an instance. Live, Suspect and Held keep its worker ALIVE.
type State uint8

// The states of an instance.
const (
	// Unknown means that no record of it has been read.
	Unknown State = iota
	// Live means that its record was there when last read.
	Live
	// Suspect means that its record or keepalive is missing, or its record silent, and
	// that the registry must be probed before anything follows from that.
	Suspect
	// Held is a Suspect that goes on counting; hold.go says why.
	Held
	// Stale means that its record has no TTL or lease and has stopped changing. It
	// counts again once it changes.
	Stale
	// Lapsed means that its record is there, but not the keepalive that it claims. It
	// counts again once that is back.
	Lapsed
	// Unusable means that its record is bare or malformed, and never counted.
	Unusable
	// Ended is a tombstone, which keeps an older reading from reviving the instance.
	Ended
)

func (s State) String() string {
	return [...]string{"unknown", "live", "suspect", "held", "stale", "lapsed", "unusable", "ended"}[s]
}

const (
	// expiryMargin puts the read after a record's expiry, not in a race with it.
	expiryMargin = 5 * time.Millisecond
	// suspectFor is when a Suspect is read again if no probe has settled it.
	suspectFor = time.Second
	// afterGoodbye is the order of a goodbye, which no reading outranks.
	afterGoodbye = math.MaxUint64
)

// Instance is one record in one registry. There is one for each worker, so it
// keeps no spec: the digest tells when the record must be decoded again.
type Instance struct {
	// authority is set while the database has the instance, or is about to.
	authority string
	// order is that of the latest reading. Older ones are ignored.
	order  uint64
	digest uint64
	// beat is the record's heartbeat, in microseconds on the worker's clock. It is
	// only ever compared for equality.
	beat     int64
	deadline time.Time
	// keepalive is nil unless the record claims one.
	keepalive *keepalive

	state State
	// decoded is false until digest and untimed have come from a record.
	decoded bool
	// untimed means that no TTL or lease will remove the record, so we time its silence.
	untimed bool
	// silent tells why it is Suspect or Held: the record is there but unchanged,
	// rather than missing.
	silent bool
	// holds counts the holds since it was last Live.
	holds uint8
	// rewritten means that, while Held, it gave a sign of having written again.
	rewritten bool
}

// Record is what one reading showed of a record.
type Record struct {
	// Order ranks the readings of one registry, and AskedAt is when this one began.
	Order   uint64
	AskedAt time.Time
	// Digest changes with the content, but not with the heartbeat.
	Digest uint64
	// HeartbeatAt is on the worker's clock; zero if the record has none.
	HeartbeatAt time.Time
	// TTL, if positive, or else Leased, means that the registry will remove the
	// record once its heartbeats stop. Otherwise it is stale after StaleAfter.
	TTL        time.Duration
	Leased     bool
	StaleAfter time.Duration
	// Keepalive is what a look at the keepalive showed, just after the reading.
	Keepalive Keepalive
}

func (r Record) untimed() bool { return r.TTL <= 0 && !r.Leased }

// LooksStale is the one use of a worker's clock. It applies only to a record that
// is new to us, so a wrong clock costs the wait for one heartbeat.
func (r Record) LooksStale(now time.Time) bool {
	return r.untimed() && !r.HeartbeatAt.IsZero() && now.Sub(r.HeartbeatAt) > r.StaleAfter
}

func beatOf(heartbeatAt time.Time) int64 {
	if heartbeatAt.IsZero() {
		return 0
	}
	return heartbeatAt.UnixMicro()
}

// Effects is what an observation calls for. After each one the caller also looks
// at [Instance.Deadline].
type Effects struct {
	// Ended names the worker that has lost the instance, for Reason.
	Ended  string
	Reason domain.Reason
	// Lapsed means that it ended for want of its keepalive.
	Lapsed bool
	// Seen asks for the decoded record to be saved as a live instance.
	Seen bool
	// Heartbeat asks for a sign of life to be saved.
	Heartbeat bool
	// MarkStale and ClearStale ask for [Instance.Beat] to be saved for the next
	// leader as that of a stale record, and for that mark to be removed.
	MarkStale, ClearStale bool

	// Decode asks for [Instance.Decoded], and Read for the record to be read by name.
	Decode, Read bool
}

// Unlisted returns an Unknown instance that a complete listing of the given order
// did not show. Older readings cannot start it.
func Unlisted(order uint64) Instance { return Instance{order: order} }

// Stored returns a Live instance that an earlier leader left in the database.
func Stored(authority string) Instance { return Instance{state: Live, authority: authority} }

// RestoreStale makes the instance Stale, as an earlier leader had marked it. If it
// is also still stored as live, the next reading ends it in the database.
func (i *Instance) RestoreStale(beat int64) { i.state, i.beat = Stale, beat }

// State returns the present state.
func (i *Instance) State() State { return i.state }

// Authority names the worker for which the instance counts; empty if none.
func (i *Instance) Authority() string { return i.authority }

// Beat is the record's latest heartbeat, as in [domain.StaleVerdict].
func (i *Instance) Beat() int64 { return i.beat }

// Deadline is when the record must be read again, or its keepalive looked at; zero
// if only a hint or a listing calls for that.
func (i *Instance) Deadline() time.Time {
	if due := i.keepaliveDeadline(); !due.IsZero() && (i.deadline.IsZero() || due.Before(i.deadline)) {
		return due
	}
	return i.deadline
}

// AwaitsProbe reports whether a read by name must be followed by [Instance.Probed].
func (i *Instance) AwaitsProbe() bool { return i.state == Suspect || i.state == Held }

// Outranks reports whether a reading of the given order is too old to be observed.
func (i *Instance) Outranks(order uint64) bool {
	return order < i.order || i.state == Ended && order == i.order
}

// Found observes a record that has not been decoded.
func (i *Instance) Found(r Record, now time.Time) Effects {
	switch {
	case i.Outranks(r.Order):
		return Effects{}
	case !i.decoded || r.Digest != i.digest || i.state == Stale && i.changedBy(r) || i.state == Lapsed && !r.Keepalive.lapsed():
		return Effects{Decode: true}
	}
	return i.renew(r, now)
}

// Decoded observes a record and the worker that it names. authority is empty for
// a bare or malformed record; an instance that counts then keeps its last good spec.
func (i *Instance) Decoded(r Record, authority string, now time.Time) Effects {
	if i.Outranks(r.Order) {
		return Effects{}
	}
	wasStale, usable := i.state == Stale, authority != "" || i.authority != ""
	stillStale := wasStale && r.untimed() && beatOf(r.HeartbeatAt) == i.beat && (!i.decoded || r.Digest == i.digest)
	newlyStale := (i.state == Unknown || i.state == Ended) && r.LooksStale(now)
	if usable && (stillStale || newlyStale) {
		i.note(r)
		return i.becomeStale()
	}

	switch {
	case !usable:
		i.state = Unusable
	case i.authority == "" && r.Keepalive.lapsed():
		i.state, authority = Lapsed, ""
	case !i.AwaitsProbe():
		i.state = Live
	}
	effects := i.renew(r, now)
	effects.ClearStale = wasStale
	if authority != "" {
		if i.authority != "" && i.authority != authority {
			effects.Ended, effects.Reason = i.authority, domain.Missing
		}
		i.authority, effects.Seen = authority, true
	}
	return effects
}

func (i *Instance) changedBy(r Record) bool {
	return !i.decoded || r.Digest != i.digest || beatOf(r.HeartbeatAt) != i.beat || r.untimed() != i.untimed
}

func (i *Instance) note(r Record) {
	i.order, i.digest, i.beat, i.untimed, i.decoded = r.Order, r.Digest, beatOf(r.HeartbeatAt), r.untimed(), true
}

// renew takes a record as a sign of life, unless it is untimed and unchanged.
func (i *Instance) renew(r Record, now time.Time) Effects {
	effects := Effects{Heartbeat: i.authority != "" && i.decoded && beatOf(r.HeartbeatAt) != i.beat}
	silent := r.untimed() && !i.changedBy(r)
	i.note(r)
	i.noteKeepalive(r.Keepalive, now)
	if r.Keepalive.lapsed() && i.authority != "" {
		i.becomeSuspect(false, now)
		return effects
	}
	if silent {
		// An earlier reading moves no deadline, or frequent listings would put it off for ever.
		if i.silent = true; (i.state == Live || i.state == Suspect) && !r.AskedAt.Before(i.deadline) {
			i.becomeSuspect(true, now)
		}
		return effects
	}
	if i.AwaitsProbe() {
		i.state, i.holds = Live, 0
	}
	switch {
	case r.TTL > 0:
		i.deadline = now.Add(r.TTL + expiryMargin)
	case r.untimed() && i.state == Live:
		i.deadline = now.Add(r.StaleAfter)
	default:
		i.deadline = time.Time{}
	}
	return effects
}

// Beaten observes a hint that only the record's heartbeat has changed. A hint has
// no order and no TTL, so it changes no state: where it might, the record is read.
func (i *Instance) Beaten(heartbeatAt time.Time) Effects {
	if !i.decoded || i.untimed || i.state != Live && i.state != Unusable {
		return i.Touched()
	}
	before := i.beat
	i.beat = beatOf(heartbeatAt)
	return Effects{Heartbeat: i.state == Live && i.beat != before}
}

// Touched observes a hint that the record may have changed or gone.
func (i *Instance) Touched() Effects {
	i.rewritten = i.state == Held
	return Effects{Read: i.order != afterGoodbye}
}

// Listed observes the end of a complete listing. A scan can miss a key that moves
// between shards, so a record that was not shown is read by name. So is a Suspect,
// since the listing outranks any probe under way. A Held one is read when its hold
// ends, or at once if the listing is forced.
func (i *Instance) Listed(order uint64, shown, forced bool) Effects {
	switch i.state {
	case Ended:
		i.order = max(i.order, order)
		return Effects{}
	case Held:
		return Effects{Read: forced}
	default:
		return Effects{Read: !shown || i.state == Suspect}
	}
}

// Absent observes that a read by name did not find the record, and whether its
// keepalive was missing too.
func (i *Instance) Absent(order uint64, noKeepalive bool, now time.Time) Effects {
	if i.Outranks(order) {
		return Effects{}
	}
	i.order = order
	if i.keepalive != nil {
		i.keepalive.missing = noKeepalive
	}
	if i.state == Live || i.AwaitsProbe() {
		i.becomeSuspect(false, now)
		return Effects{}
	}
	return i.becomeEnded()
}

// Probed observes a probe of the registry that began after the reading of the
// given order. It holds a suspect, as hold.go says, or ends it.
func (i *Instance) Probed(after uint64, trust Trust, now time.Time) Effects {
	switch {
	case !i.AwaitsProbe(), i.Outranks(after), trust.Failure != nil, i.hold(trust, now):
		return Effects{}
	case i.silent:
		return i.becomeStale()
	}
	return i.becomeEnded()
}

// Goodbye observes a goodbye in any registry. It ends the instance in any state,
// unless it comes from another worker. The goodbye is its own evidence, so the
// effects have no Ended.
func (i *Instance) Goodbye(authority string) Effects {
	if i.authority != "" && i.authority != authority {
		return Effects{}
	}
	i.authority, i.order = "", afterGoodbye
	return i.becomeEnded()
}

// becomeSuspect leaves a Held instance as it is until the probe.
func (i *Instance) becomeSuspect(silent bool, now time.Time) {
	if i.silent = silent; i.state != Held {
		i.state, i.deadline = Suspect, now.Add(suspectFor)
	}
}

func (i *Instance) becomeStale() Effects {
	effects := i.stopCounting(domain.HeartbeatExpired)
	effects.MarkStale, i.state = i.state != Stale, Stale
	return effects
}

func (i *Instance) becomeEnded() Effects {
	effects := i.stopCounting(domain.Missing)
	effects.Lapsed = effects.Ended != "" && i.lacksKeepalive()
	effects.ClearStale, *i = i.state == Stale, Instance{state: Ended, order: i.order}
	return effects
}

func (i *Instance) stopCounting(reason domain.Reason) (effects Effects) {
	if i.authority != "" {
		effects.Ended, effects.Reason = i.authority, reason
	}
	i.authority, i.deadline, i.holds = "", time.Time{}, 0
	return effects
}
