package discovery

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// listingHealth is how a tracker's listings and watch have fared.
type listingHealth struct {
	records      int
	succeededAt  time.Time
	failure      error
	failingSince time.Time
	hints        string
}

func (t *Tracker) noteListing(err error) {
	defer t.Changed()
	storeFails := t.backend.currentDoubt().failure != nil
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.health
	switch {
	case err == nil:
		records := t.countStoredLocked()
		if h.succeededAt.IsZero() || h.failure != nil {
			t.backend.log.Info("listed the service group", "records", records)
		}
		h.records, h.succeededAt, h.failingSince = records, time.Now(), time.Time{}
	case h.failure == nil:
		h.failingSince = time.Now()
		if !storeFails { // which the backend has logged
			t.backend.log.Warn("listing failed; every worker keeps its status", "error", err)
		}
	}
	h.failure = err
}

// countStoredLocked leaves out the entries that only a hold keeps.
func (t *Tracker) countStoredLocked() (records int) {
	for _, e := range t.entries {
		if !e.missing || e.listing == t.listing {
			records++
		}
	}
	return records
}

// setHints reports whether the mode changed.
func (t *Tracker) setHints(mode string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.health.hints == mode {
		return false
	}
	t.health.hints = mode
	t.Changed()
	return true
}

func (t *Tracker) status() domain.BackendStatus {
	doubt := t.backend.currentDoubt()
	t.mu.Lock()
	defer t.mu.Unlock()
	status := domain.BackendStatus{
		Source: t.backend.registry.Source(), Address: t.backend.registry.Address(), Health: domain.Healthy,
		Records: t.health.records, LastSuccessAt: t.health.succeededAt, Hints: t.health.hints,
		HoldUntil: doubt.holdUntil, HoldReason: doubt.holdReason,
	}
	if failure := cmp.Or(doubt.failure, t.health.failure); failure != nil {
		status.Health, status.LastError = domain.Unavailable, domain.Storable(failure.Error(), maxFaultText)
		status.FailingSince = cmp.Or(doubt.failingSince, t.health.failingSince)
	} else if t.held > 0 || t.health.succeededAt.IsZero() {
		status.Health = domain.Degraded
	}
	return status
}

// Describe fills in the trackers' part of a report.
func Describe(trackers []*Tracker, report *domain.Report) {
	var faults []fault
	for _, t := range trackers {
		if _, hidden := t.backend.registry.(withdrawn); !hidden {
			report.Backends = append(report.Backends, t.status())
		}
		t.mu.Lock()
		faults = slices.AppendSeq(faults, maps.Values(t.faults))
		t.mu.Unlock()
	}
	slices.SortFunc(faults, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.record.Key, b.record.Key), a.record.Since.Compare(b.record.Since))
	})
	for _, f := range faults {
		if f.bare {
			if report.BareCount++; report.BareCount <= domain.MaxListedRecords {
				report.Bare = append(report.Bare, domain.BareRecord{Source: f.record.Source, Key: f.record.Key, Authority: f.record.Authority})
			}
		} else if report.RejectedCount++; report.RejectedCount <= domain.MaxListedRecords {
			report.Rejected = append(report.Rejected, f.record)
		}
	}
	held := heldWorkers(trackers)
	report.Held, report.HeldCount = slices.Clone(held[:min(len(held), domain.MaxListedRecords)]), len(held)
}

// heldWorkers returns, in order, the workers that have a held instance and no
// record that is present.
func heldWorkers(trackers []*Tracker) []string {
	held := map[string]bool{}
	for _, t := range trackers {
		t.mu.Lock()
		if t.held > 0 {
			for _, e := range t.entries {
				if e.holds > 0 {
					held[e.authority] = true
				}
			}
		}
		t.mu.Unlock()
	}
	if len(held) == 0 {
		return nil
	}
	for _, t := range trackers {
		t.mu.Lock()
		for _, e := range t.entries {
			if !e.missing {
				delete(held, e.authority)
			}
		}
		t.mu.Unlock()
	}
	return slices.Sorted(maps.Keys(held))
}
