package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/operate"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

// explain fails unless the named worker is ALIVE or, where no coordinator runs,
// would be.
func (e *exam) explain(ctx context.Context) {
	var worker *client.Worker
	if e.api != nil {
		var err error
		if worker, err = e.api.Worker(ctx, e.Authority); err != nil {
			e.add(fail, e.Authority, "%v", operate.Advise(err))
			return
		}
	}
	_, vouchedFor := e.fleet[e.Authority]
	switch {
	case worker != nil && worker.Status == string(domain.Alive):
		e.add(ok, e.Authority, "It is ALIVE. %s", worker.StatusExplanation)
		if worker.Cordon != nil {
			e.add(warn, e.Authority, "It gets no new apps, since it is cordoned: %s", worker.Cordon.Reason)
		}
		return
	case e.api == nil && vouchedFor:
		e.add(ok, e.Authority, "A coordinator with these settings would show it ALIVE.")
		return
	case worker != nil && worker.StatusChangedAt != nil:
		e.add(fail, e.Authority, "It has been %s for %s. %s", worker.Status, terminal.Span(e.status.ServerTime.Sub(*worker.StatusChangedAt)), worker.StatusExplanation)
	case worker != nil:
		e.add(fail, e.Authority, "It is %s. %s", worker.Status, worker.StatusExplanation)
	default:
		e.add(fail, e.Authority, "It is not in the fleet.")
	}

	causes := e.causes(worker)
	if len(causes) == 0 && worker == nil {
		causes = e.guesses()
	}
	for _, cause := range causes {
		e.add(warn, e.Authority, "%s", cause)
	}
}

// causes tells what became of each of the worker's records.
func (e *exam) causes(worker *client.Worker) (causes []string) {
	bareAdvice := func(key string) string { return key + " is bare: " + domain.BareRecord{}.Advice() }
	if e.status != nil {
		for _, record := range e.status.RejectedRecords {
			if record.Authority != nil && *record.Authority == e.Authority {
				causes = append(causes, rejection(record.Key, record.Reason))
			}
		}
		for _, record := range e.status.BareRecords {
			if record.Authority == e.Authority {
				causes = append(causes, bareAdvice(record.Key))
			}
		}
	}
	unexplained := e.api != nil && len(causes) == 0 && (worker == nil || worker.Status == string(domain.Lost))
	for _, survey := range e.surveys {
		for _, record := range survey.Records {
			switch authority, bare := isBare(record); {
			case authority != e.Authority:
			case bare:
				causes = append(causes, bareAdvice(record.Key))
			case record.Err != nil:
				causes = append(causes, rejection(record.Key, record.Err.Error()))
			case record.Lapsed:
				causes = append(causes, record.Key+": "+lapsedAdvice)
			case record.Stale:
				causes = append(causes, record.Key+": "+staleAdvice)
			case unexplained:
				causes = append(causes, survey.Address+" holds a good record of it, which the coordinator has not counted. "+
					"Compare the coordinator's --discovery and --service-group with these, and try `rollcall refresh`.")
			}
		}
	}
	return causes
}

// guesses suggests causes for a worker that has no row and no record.
func (e *exam) guesses() []string {
	guesses := []string{"No record names it. Read the worker's log, and check that it announces in the same registry, " +
		"Redis database or etcd namespace, and service group."}
	if meant := cli.Nearest(e.Authority, slices.Sorted(maps.Keys(e.fleet)), 2); meant != "" {
		guesses = append(guesses, "Did you mean "+domain.Excerpt(meant)+"?")
	}
	if e.status != nil && e.status.Migration.Phase == string(domain.DirectDisabled) {
		guesses = append(guesses, "Direct registration is disabled, so it cannot join that way.")
	}
	return guesses
}
