package doctor

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/operate"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

func (e *exam) checkCoordinator(ctx context.Context, api *client.Client) {
	began := time.Now()
	status, err := api.Status(ctx)
	beforeFirstStart := e.URL == operate.DefaultURL && (len(e.Discovery) > 0 || e.hasDatabase)
	switch {
	case (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, client.ErrNotRollcall)) && beforeFirstStart:
		e.add(skipped, "coordinator", "None runs at %s. Pass --url to examine another.", api.Address())
		return
	case err != nil:
		e.add(fail, "coordinator", "%v", operate.Advise(err))
		return
	}
	e.api, e.status = api, &status
	verdict := map[string]level{string(domain.Healthy): ok, string(domain.Degraded): warn, string(domain.Unavailable): fail}[status.Health]
	e.add(verdict, "coordinator", "%s is %s: %d alive, %d lost.", api.Address(), status.Health, status.AliveWorkers, status.LostWorkers-status.ArchivedLostWorkers)
	e.checkClock("coordinator", status.ServerTime, began)
	if status.DatabaseError != nil {
		e.add(fail, "coordinator", "It cannot use its database: %s", *status.DatabaseError)
		return
	}
	if status.WriteError != nil {
		e.add(fail, "coordinator", "It cannot save changes: %s", *status.WriteError)
	}
	if status.StaleReason != nil {
		e.add(fail, "coordinator", "Its view may be out of date: %s", *status.StaleReason)
	}
	for _, stuck := range status.WebhookErrors {
		e.add(fail, "coordinator", "A webhook has been %s", operate.WebhookAdvice(stuck, status.ServerTime))
	}
	e.checkItsBackends(status)
	e.checkItsWorkers(ctx)
}

func (e *exam) checkItsBackends(status client.Status) {
	for _, b := range status.Backends {
		switch {
		case b.LastError != nil:
			e.add(fail, "coordinator", "It cannot read %s: %s", b.Address, *b.LastError)
		case b.Hold != nil:
			e.add(warn, "coordinator", "It doubts %s for another %s: %s. `rollcall refresh --force` ends the hold.",
				b.Address, terminal.Span(b.Hold.Until.Sub(status.ServerTime)), b.Hold.Reason)
		default:
			e.add(ok, "coordinator", "It reads %s: %s.", b.Address, terminal.Count(b.Records, "record"))
		}
	}
	for _, survey := range e.surveys {
		if !slices.ContainsFunc(status.Backends, func(b client.Backend) bool { return b.Address == survey.Address }) {
			e.add(warn, "coordinator", "It has no backend named %s. Was it started with other settings?", survey.Address)
		}
	}
	if len(e.surveys) > 0 && status.ServiceGroup != e.ServiceGroup {
		e.add(warn, "coordinator", "It reads the group %s, not %s.", status.ServiceGroup, e.ServiceGroup)
	}

	var rejected []string
	for _, record := range status.RejectedRecords {
		rejected = append(rejected, rejection(record.Key, record.Reason))
	}
	for _, record := range status.BareRecords {
		if record.Known {
			e.announced[record.Authority] = true
		}
		e.bare = append(e.bare, record.Authority)
	}
	e.warnEach("records", rejected)
}

func (e *exam) checkItsWorkers(ctx context.Context) {
	workers, err := e.api.Workers(ctx, &client.WorkerFilter{Status: []string{string(domain.Alive), string(domain.Lost)}, Archived: new(false)})
	if err != nil {
		e.add(fail, "coordinator", "%v", operate.Advise(err))
		return
	}
	var lost, warnings, dependent []string
	for _, w := range workers {
		for _, warning := range w.Warnings {
			warnings = append(warnings, w.Authority+": "+warning.Message)
		}
		if w.LostUnexpectedly {
			lost = append(lost, w.Authority+" was lost unexpectedly. "+w.StatusExplanation)
		}
		if w.Status != string(domain.Alive) {
			continue
		}
		if w.DirectOnly && e.status.Migration.Phase != string(domain.DirectEnabled) {
			dependent = append(dependent, w.Authority)
		}
		if !w.DirectOnly && len(w.DiscoverySources) > 0 {
			e.announced[w.Authority] = true
		}
		if _, known := e.fleet[w.Authority]; !known {
			spec := domain.Spec{Hostname: w.Hostname, FilteredAppsOnly: w.FilteredAppsOnly}
			for _, filter := range w.AppFilters {
				spec.AppFilters = append(spec.AppFilters, domain.AppFilter(filter))
			}
			e.fleet[w.Authority] = spec
		}
	}
	e.warnEach("workers", lost)
	e.warnEach("workers", warnings)
	e.warnOf("workers", dependent, "it depends on direct registration, which is being phased out. Announce it in a registry.")
}
