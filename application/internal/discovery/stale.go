package discovery

import (
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// noteStale lists a stale record in the report.
func (t *Tracker) noteStale(id, authority string) {
	fault := domain.FieldError{
		Field:   "health_status.last_heartbeat",
		Problem: fmt.Sprintf("is over %s old, and the record has no TTL or lease", t.StaleAfter),
		Fix:     "start the worker, and the record counts again at its next heartbeat; or delete the record",
	}
	registry := t.backend.registry
	t.stale[id] = domain.RejectedRecord{
		Source: registry.Source(), Key: domain.Storable(registry.Key(id), maxReportText), Authority: authority,
		Field: fault.Field, Reason: fault.Error(), Fix: fault.Fix, Since: time.Now(),
	}
	t.Changed()
}
