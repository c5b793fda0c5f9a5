package lead

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/discovery"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// reportEvery bounds what a storm of changes costs in reports.
	reportEvery = 200 * time.Millisecond
	// pulseEvery is how often a report is made although nothing has changed. Making one
	// takes an answer from every tracker, so it stops when one of them does.
	pulseEvery   = 2 * time.Second
	maxErrorText = 2048
)

// reporter shows the leader's report to its own coordinator and to the others.
// Showing and saving are apart, so a stuck database hides nothing locally.
type reporter struct {
	term *term
	// stale is raised when the report may have changed, urgent when somebody waits
	// for it, and unsaved when there is a new one.
	stale, urgent, unsaved pace.Flag

	mu      sync.Mutex // guards the rest
	refresh domain.RefreshOutcome
	latest  domain.Report
}

func newReporter(t *term, refresh domain.RefreshOutcome) *reporter {
	return &reporter{term: t, refresh: refresh, stale: pace.NewFlag(), urgent: pace.NewFlag(), unsaved: pace.NewFlag()}
}

func (r *reporter) answer(outcome domain.RefreshOutcome) {
	r.mu.Lock()
	r.refresh = outcome
	r.mu.Unlock()
	r.stale.Raise()
	r.urgent.Raise()
}

func (r *reporter) shown() domain.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

func (r *reporter) run(ctx context.Context) {
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { r.keepSaving(ctx) })
	for {
		r.show()
		if !pace.Wait(ctx, reportEvery, r.urgent) || !pace.Wait(ctx, pulseEvery-reportEvery, r.stale) {
			return
		}
	}
}

func (r *reporter) show() {
	// The outcome is taken first, so that the rest is at least as new.
	r.mu.Lock()
	report := domain.Report{ServiceGroup: r.term.ServiceGroup, Refresh: r.refresh, PulseEvery: pulseEvery}
	r.mu.Unlock()
	report.WriteError = domain.Storable(r.term.queue.Problem(), maxErrorText)
	report.StaleReason = domain.Storable(r.term.stalled(), maxErrorText)
	for _, forwarder := range r.term.Forwarders {
		if stuck := forwarder.stuck.Load(); stuck != nil {
			report.SinkErrors = append(report.SinkErrors, *stuck)
		}
	}
	if r.term.prober != nil {
		report.Held = r.term.prober.Held()
	}
	if !discovery.Describe(r.term.trackers, stalledAfter, &report) {
		return
	}
	r.term.View.SetReport(report, r.term.queue.Len)

	r.mu.Lock()
	r.latest = report
	r.mu.Unlock()
	r.unsaved.Raise()
}

// keepSaving writes a report only when more than its listing times has changed.
// Those go out as a pulse, so that an idle poll writes nothing.
func (r *reporter) keepSaving(ctx context.Context) {
	outage := pace.Outage{Log: r.term.Log, Task: "share the discovery status"}
	var saved *domain.Report
	var pulsed []time.Time
	var pulsedAt time.Time
	for {
		select {
		case <-r.unsaved:
		case <-ctx.Done():
			return
		}
		report := r.shown()
		substance, listedAt := withoutListingTimes(report)
		var err error
		switch {
		case !reflect.DeepEqual(saved, &substance):
			err = r.term.leadership.Remember(ctx, ports.Memo{Report: &report})
		case !slices.Equal(pulsed, listedAt) || time.Since(pulsedAt) >= pulseEvery/2:
			err = r.term.leadership.Pulse(ctx, listedAt)
		default:
			continue
		}
		outage.Note(ctx, err)
		if err != nil {
			pace.Sleep(ctx, time.Second)
			r.unsaved.Raise()
			continue
		}
		saved, pulsed, pulsedAt = &substance, listedAt, time.Now()
	}
}

func withoutListingTimes(report domain.Report) (domain.Report, []time.Time) {
	report.Backends = slices.Clone(report.Backends)
	listedAt := make([]time.Time, len(report.Backends))
	for i := range report.Backends {
		listedAt[i], report.Backends[i].LastSuccessAt = report.Backends[i].LastSuccessAt, time.Time{}
	}
	return report, listedAt
}
