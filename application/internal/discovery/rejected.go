package discovery

import (
	"errors"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// maxReportText bounds each text that a bad record or an error puts in the report.
const maxReportText = 512

// rejection is why a record cannot be used.
type rejection struct {
	domain.RejectedRecord
	bare bool
}

func (t *Tracker) reject(id, authority string, err error) {
	registry := t.backend.registry
	r := rejection{RejectedRecord: domain.RejectedRecord{
		Source: registry.Source(), Key: domain.Storable(registry.Key(id), maxReportText),
		Reason: domain.Storable(err.Error(), maxReportText), Since: time.Now(),
	}}
	if bare, ok := errors.AsType[*domain.BareRecordError](err); ok {
		r.bare, authority = true, bare.Authority
	}
	if field, ok := errors.AsType[*domain.FieldError](err); ok {
		r.Field, r.Fix = domain.Storable(field.Field, maxReportText), domain.Storable(field.Fix, maxReportText)
	}
	r.Authority = domain.Storable(authority, maxReportText)
	if t.rejected[id].Reason == r.Reason {
		return
	}
	t.clearRejection(id)
	t.rejected[id] = r
	t.Changed()
	if r.bare {
		t.backend.log.Info("record carries no spec, so it tells only the version", "key", r.Key, "authority", r.Authority)
	} else {
		t.backend.log.Warn("record rejected", "key", r.Key, "authority", r.Authority, "reason", r.Reason)
	}
}

func (t *Tracker) clearRejection(id string) {
	if r, known := t.rejected[id]; known {
		t.Bare.remove(t.backend.name+id, r.Authority)
		delete(t.rejected, id)
		t.Changed()
	}
}

// saveEnded is the database's answer to a record; refusal is nil if it took it.
type saveEnded struct {
	id      string
	refusal error
}

// Saved implements [commit.SaveListener]. A success matters only after a refusal.
func (t *Tracker) Saved(id string, refusal error) {
	if refusal != nil || t.everRefused.Load() {
		t.everRefused.Store(true)
		t.send(saveEnded{id, refusal})
	}
}

func (t *Tracker) onSaveEnded(save saveEnded) {
	switch e := t.entry(save.id); {
	case save.refusal != nil && e.Authority() != "":
		e.refused = true
		t.reject(e.id, e.Authority(), save.refusal)
	case save.refusal == nil && e.refused:
		e.refused = false
		t.clearRejection(e.id)
	}
}
