package discovery

import (
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// RecordOf is a raw record as the state machine takes it.
func RecordOf(raw ports.RawRecord, staleAfter time.Duration) liveness.Record {
	return liveness.Record{Digest: raw.Digest, HeartbeatAt: raw.HeartbeatAt, TTL: raw.TTL, Leased: raw.Leased, StaleAfter: staleAfter}
}

// decodedRecord is a record that may change a worker.
type decodedRecord struct {
	liveness.Record
	id      string
	foundAt time.Time
	// instance has only its Authority, if that, when err is set.
	instance *domain.Instance
	err      error
}

// found observes a reading's records, and returns those that had to be decoded. It
// changes no worker, so it is safe on part of a listing.
func (t *Tracker) found(reading ports.Reading, keepalives keepalives, askedAt time.Time) (changed []decodedRecord) {
	now := time.Now()
	for _, raw := range reading.Sightings {
		record := RecordOf(raw, t.StaleAfter)
		record.Order, record.AskedAt, record.Keepalive = uint64(reading.Order), askedAt, keepalives.of(raw.InstanceID, raw.Keepalive)
		e := t.entry(raw.InstanceID)
		if e.State() != liveness.Ended {
			e.listing = t.lister.number
		}
		effects := e.Found(record, now)
		if t.applySignOfLife(e, effects, t.lister.listedAt); effects.Decode || e.refused {
			d := decodedRecord{Record: record, id: e.id, foundAt: now}
			d.instance = &domain.Instance{Source: t.backend.registry.Source(), Backend: t.backend.name}
			d.instance.Record, d.err = raw.Content.Decode()
			changed = append(changed, d)
		}
	}
	return changed
}

// decoded observes the records that found returned.
func (t *Tracker) decoded(records []decodedRecord) {
	for _, d := range records {
		e := t.entry(d.id)
		isNew := e.State() == liveness.Unknown || e.State() == liveness.Ended
		if e.Outranks(d.Order) || isNew && t.present() >= t.MaxRecords {
			continue // the next listing reports the limit
		}
		authority := d.instance.Authority
		if d.err != nil {
			if t.reject(e.id, authority, d.err); t.rejected[e.id].bare {
				t.Bare.put(t.backend.name+e.id, d.instance.Record)
			}
			authority, e.refused = "", false
		} else if !e.refused {
			t.clearRejection(e.id)
		}
		e.listing = t.lister.number
		effects := e.Decoded(d.Record, authority, d.foundAt)
		if t.applySignOfLife(e, effects, t.lister.listedAt); effects.Seen {
			e.host = hostOf(&d.instance.Spec)
			t.Queue.Seen(d.instance, t)
		}
		if e.State() == liveness.Stale {
			t.noteStale(e.id, authority)
		}
	}
}
