package discovery

import (
	"errors"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// maxFaultText bounds each text that a bad record puts in the report.
const maxFaultText = 512

// fault is why a record cannot be used.
type fault struct {
	record domain.RejectedRecord
	bare   bool
}

func (t *Tracker) faultLocked(id, authority string, err error) {
	registry := t.backend.registry
	f := fault{record: domain.RejectedRecord{
		Source: registry.Source(), Key: domain.Storable(registry.Key(id), maxFaultText),
		Reason: domain.Storable(err.Error(), maxFaultText), Since: time.Now(),
	}}
	if bare, ok := errors.AsType[*domain.BareRecordError](err); ok {
		f.bare, authority = true, bare.Authority
	}
	if field, ok := errors.AsType[*domain.FieldError](err); ok {
		f.record.Field, f.record.Fix = domain.Storable(field.Field, maxFaultText), domain.Storable(field.Fix, maxFaultText)
	}
	f.record.Authority = domain.Storable(authority, maxFaultText)
	if t.faults[id].record.Reason == f.record.Reason {
		return
	}
	t.faults[id] = f
	t.Changed()
	if f.bare {
		t.backend.log.Info("record carries no spec and changes nothing", "key", f.record.Key, "authority", f.record.Authority)
	} else {
		t.backend.log.Warn("record rejected", "key", f.record.Key, "authority", f.record.Authority, "reason", f.record.Reason)
	}
}

func (t *Tracker) clearFaultLocked(id string) {
	if _, known := t.faults[id]; known {
		delete(t.faults, id)
		t.Changed()
	}
}

// Saved implements commit.Witness. A refused record is offered again at each
// listing, since it is the database that may change.
func (t *Tracker) Saved(instanceID string, refusal error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch e := t.entries[instanceID]; {
	case e == nil:
	case refusal != nil:
		e.refused = true
		t.faultLocked(instanceID, e.authority, refusal)
	case e.refused:
		e.refused = false
		t.clearFaultLocked(instanceID)
	}
}
