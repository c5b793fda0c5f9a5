package discovery

import (
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// expiryMargin puts the read after a record's expiry, not in a race with it.
const expiryMargin = 5 * time.Millisecond

// finding is a sighting that may change a worker, decoded.
type finding struct {
	ports.RawRecord
	order    ports.Order
	at       time.Time
	instance *domain.Instance
	err      error
}

// sift takes note of the sightings that change no worker, and decodes the rest.
// It queues nothing, so it is safe on part of a listing.
func (t *Tracker) sift(reading ports.Reading) []finding {
	now := time.Now()
	var findings []finding
	t.mu.Lock()
	for _, s := range reading.Sightings {
		e := t.entries[s.InstanceID]
		if e != nil {
			e.listing = t.listing
		}
		switch {
		case t.outdatedLocked(s.InstanceID, e, reading.Order):
		case e != nil && t.nothingNewLocked(e, s):
			t.renewLocked(e, s, reading.Order, now)
		default:
			findings = append(findings, finding{RawRecord: s, order: reading.Order, at: now})
		}
	}
	t.mu.Unlock()

	for i := range findings {
		f := &findings[i]
		f.instance = &domain.Instance{Source: t.backend.registry.Source(), Backend: t.backend.name}
		f.instance.Record, f.err = f.Content.Decode()
		f.Content = nil
	}
	return findings
}

func (t *Tracker) outdatedLocked(id string, e *entry, order ports.Order) bool {
	if e != nil {
		return order < e.order
	}
	grave, buried := t.graves[id]
	return order < t.floor || buried && order <= grave.order
}

func (t *Tracker) nothingNewLocked(e *entry, s ports.RawRecord) bool {
	if !e.sighted || e.refused || e.digest != s.Digest {
		return false
	}
	condemnedAt, stale := t.verdicts[e.id]
	return !stale || isAged(s) && beatOf(s.HeartbeatAt) == condemnedAt
}

func isAged(s ports.RawRecord) bool { return s.TTL <= 0 && !s.Leased }

func beatOf(heartbeatAt time.Time) int64 {
	if heartbeatAt.IsZero() {
		return 0
	}
	return heartbeatAt.UnixMicro()
}

// renewLocked notes that a record is there, and sets when to read it next.
func (t *Tracker) renewLocked(e *entry, s ports.RawRecord, order ports.Order, now time.Time) {
	beat := beatOf(s.HeartbeatAt)
	stirred := !e.sighted || beat != e.beat || s.Digest != e.digest || isAged(s) != e.aged
	if e.sighted && beat != e.beat && e.authority != "" {
		t.Heartbeats.Add(t.ref(e), now)
	}
	e.order, e.digest, e.beat, e.aged, e.sighted = order, s.Digest, beat, isAged(s), true
	if e.aged && !stirred {
		return // its silence, or its hold, runs on
	}
	t.releaseLocked(e)
	switch {
	case s.TTL > 0:
		t.scheduleLocked(e, now.Add(s.TTL+expiryMargin))
	case e.aged:
		t.scheduleLocked(e, now.Add(t.StaleAfter))
	default:
		t.scheduleLocked(e, time.Time{})
	}
}

// accept queues what the findings change.
func (t *Tracker) accept(findings []finding) {
	if len(findings) == 0 {
		return
	}
	t.Queue.Together(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, f := range findings {
			t.acceptLocked(f)
		}
	})
}

func (t *Tracker) acceptLocked(f finding) {
	e := t.entries[f.InstanceID]
	if t.outdatedLocked(f.InstanceID, e, f.order) {
		return
	}
	if e == nil {
		if len(t.entries) >= t.MaxRecords {
			return // the next listing reports the limit
		}
		e = &entry{id: f.InstanceID}
		t.entries[e.id] = e
	}
	stale := t.staleLocked(e, f)
	e.listing = t.listing
	t.renewLocked(e, f.RawRecord, f.order, f.at)

	if f.err != nil {
		// The instance, if there is one, keeps its last good spec.
		e.refused = false
		t.faultLocked(e.id, f.instance.Authority, f.err)
	} else if !e.refused {
		t.clearFaultLocked(e.id)
	}
	switch {
	case stale:
		t.condemnLocked(e)
	case f.err == nil:
		t.pardonLocked(e.id)
		if e.authority != "" && e.authority != f.instance.Authority {
			t.Queue.Ended(t.ref(e), domain.Missing)
		}
		e.authority = f.instance.Authority
		t.Queue.Seen(f.instance, t)
	default:
		t.pardonLocked(e.id)
	}
}

// staleLocked judges a record that no TTL or lease looks after.
func (t *Tracker) staleLocked(e *entry, f finding) bool {
	if !isAged(f.RawRecord) || f.err != nil && e.authority == "" {
		return false
	}
	if condemnedAt, condemned := t.verdicts[e.id]; condemned {
		return condemnedAt == beatOf(f.HeartbeatAt) && (!e.sighted || e.digest == f.Digest)
	}
	return !e.sighted && e.authority == "" && StaleAtFirstSight(f.RawRecord, f.at, t.StaleAfter)
}

// StaleAtFirstSight is the one use of a worker's clock, where a wrong one costs
// only the wait for its next heartbeat.
func StaleAtFirstSight(s ports.RawRecord, now time.Time, staleAfter time.Duration) bool {
	return isAged(s) && !s.HeartbeatAt.IsZero() && now.Sub(s.HeartbeatAt) > staleAfter
}

// condemnLocked stops counting a record until it changes.
func (t *Tracker) condemnLocked(e *entry) {
	if beat, known := t.verdicts[e.id]; !known || beat != e.beat {
		t.verdicts[e.id] = e.beat
		t.Queue.Condemn(domain.StaleVerdict{Backend: t.backend.name, InstanceID: e.id, Beat: e.beat})
		t.backend.log.Info("record is stale, and counts again once its heartbeat changes", "key", t.backend.registry.Key(e.id))
	}
	if e.authority != "" {
		t.Queue.Ended(t.ref(e), domain.HeartbeatExpired)
	}
	t.releaseLocked(e)
	t.scheduleLocked(e, time.Time{})
	e.authority = ""
}

func (t *Tracker) pardonLocked(id string) {
	if _, condemned := t.verdicts[id]; condemned {
		delete(t.verdicts, id)
		t.Queue.Pardon(domain.StaleVerdict{Backend: t.backend.name, InstanceID: id})
	}
}
