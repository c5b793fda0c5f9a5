package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
)

// query is a look at a tracker's state, from its own goroutine.
type query func()

func (t *Tracker) status() domain.BackendStatus {
	trust, l := t.backend.currentTrust(), &t.lister
	status := domain.BackendStatus{
		Source: t.backend.registry.Source(), Address: t.backend.registry.Address(), Health: domain.Healthy,
		Records: l.records, LastSuccessAt: l.succeededAt, Hints: t.hints,
		HoldUntil: trust.HoldUntil, HoldReason: trust.HoldReason,
	}
	if status.HoldReason == "" && t.inState[liveness.Held] > 0 && time.Since(trust.SilentAt) < liveness.MaxSilence {
		status.HoldUntil, status.HoldReason = trust.SilentAt.Add(liveness.MaxSilence), liveness.SilenceReason
	}
	if status.HoldReason == "" && t.inState[liveness.Held] > 0 && time.Since(trust.EvictedAt) < trust.Grace {
		status.HoldReason = liveness.EvictionReason
		for _, e := range t.entries {
			if e.State() == liveness.Held && e.Deadline().After(status.HoldUntil) {
				status.HoldUntil = e.Deadline()
			}
		}
	}
	if failure := cmp.Or(trust.Failure, l.failure); failure != nil {
		status.Health, status.LastError = domain.Unavailable, domain.Storable(failure.Error(), maxReportText)
		status.FailingSince = cmp.Or(trust.FailingSince, l.failingSince)
	} else if t.inState[liveness.Held] > 0 || l.succeededAt.IsZero() {
		status.Health = domain.Degraded
	}
	return status
}

// eachIn calls visit with the worker of each instance that is in the given state.
func (t *Tracker) eachIn(state liveness.State, visit func(authority string)) {
	if t.inState[state] == 0 {
		return
	}
	for _, e := range t.entries {
		if e.State() == state {
			visit(e.Authority())
		}
	}
}

// Describe fills in the trackers' part of a report, and adds to its Held. A listing counts
// as stalled after the given time. It returns false if a tracker has stopped.
func Describe(trackers []*Tracker, stalledAfter time.Duration, report *domain.Report) bool {
	var rejected []rejection
	var faulty, stale []domain.RejectedRecord
	held, running := map[string]bool{}, true
	for _, t := range trackers {
		running = running && t.send(query(func() {
			if _, hidden := t.backend.registry.(unconfigured); !hidden {
				report.Backends = append(report.Backends, t.status())
			}
			if l := t.lister.running; l != nil && time.Since(l.startedAt) > stalledAfter {
				report.StaleReason = fmt.Sprintf("a listing of %s has taken over %s", t.backend.registry.Address(), stalledAfter)
			}
			rejected = slices.AppendSeq(rejected, maps.Values(t.rejected))
			stale = slices.AppendSeq(stale, maps.Values(t.stale))
			t.eachIn(liveness.Held, func(authority string) { held[authority] = true })
		}))
	}
	// A worker with a live instance in any registry does not depend on a hold.
	for _, t := range trackers {
		if len(held) > 0 {
			running = running && t.send(query(func() { t.eachIn(liveness.Live, func(authority string) { delete(held, authority) }) }))
		}
	}
	for _, authority := range report.Held {
		held[authority] = true
	}
	sorted, listed := slices.Sorted(maps.Keys(held)), min(len(held), domain.MaxListedRecords)
	report.Held, report.MoreHeld, report.HeldCount = sorted[:listed:listed], sorted[listed:], len(held)

	slices.SortFunc(rejected, func(a, b rejection) int { return byKey(a.RejectedRecord, b.RejectedRecord) })
	var unknown, known []domain.BareRecord
	for _, r := range rejected {
		if r.bare {
			record := domain.BareRecord{Source: r.Source, Key: r.Key, Authority: r.Authority, Known: trackers[0].Bare.isKnown(r.Authority)}
			if record.Known {
				known = append(known, record)
			} else {
				unknown = append(unknown, record)
			}
		} else {
			faulty = append(faulty, r.RejectedRecord)
		}
	}
	listed = min(len(faulty), domain.MaxListedRecords)
	report.Rejected, report.MoreRejected, report.RejectedCount = faulty[:listed:listed], faulty[listed:min(len(faulty), domain.MaxPagedRecords)], len(faulty)
	slices.SortFunc(stale, byKey)
	report.Stale, report.StaleCount = stale[:min(len(stale), domain.MaxPagedRecords)], len(stale)
	// Those that call for action come first, so that the limit hides none of them behind the others.
	bare := slices.Concat(unknown, known)
	report.Bare, report.BareCount = bare[:min(len(bare), domain.MaxListedRecords)], len(bare)
	return running
}

func byKey(a, b domain.RejectedRecord) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), a.Since.Compare(b.Since))
}
