package doctor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/bunstore"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// previewSync runs the real reconciliation on the surveys, and saves nothing.
func (e *exam) previewSync(ctx context.Context, config bunstore.Config, db bunstore.Inspection, vouched map[string]bool) {
	if len(e.surveys) == 0 && !e.Attach || slices.ContainsFunc(e.surveys, func(s application.RegistrySurvey) bool { return s.Err != nil }) {
		e.add(skipped, "sync", "A preview needs a listing of every backend.")
		return
	}
	database, err := bunstore.Open(config)
	if err != nil {
		e.add(fail, "sync", "%v", err)
		return
	}
	e.Close(database)
	found := e.listing()
	if db.HasLeader {
		if found.leader, err = database.PeekReport(ctx); err != nil {
			e.add(fail, "sync", "%v", err)
			return
		}
	}
	previews, err := database.Preview(ctx, slices.Collect(maps.Keys(found.live)), func(stored domain.Stored) domain.Outcome {
		setting := domain.Setting{Now: time.Now(), NewID: uuid.New, Shared: e.Attach, BackendAIVouches: vouched[stored.Worker.Authority]}
		return domain.Reconcile(stored, domain.Intent{Evidence: found.about(stored.Worker)}, setting)
	})
	if err != nil {
		e.add(fail, "sync", "%v", err)
		return
	}

	counts := map[string]int{}
	var unstorable, held, lost []string
	for _, p := range previews {
		worker := p.Outcome.Worker
		if worker.Status == domain.Alive {
			worker.Spec.AppFilters = worker.AppFilters()
			e.fleet[worker.Authority] = worker.Spec
			e.announced[worker.Authority] = e.announced[worker.Authority] || worker.Mirrored
		}
		if found.leader.IsHeld(worker.Authority) {
			held = append(held, worker.Authority)
		} else if worker.Status == domain.Lost && p.Stored.Worker.Status == domain.Alive && !db.HasLeader {
			lost = append(lost, worker.Authority)
		}
		c := change{Authority: worker.Authority, Columns: []column{}}
		switch {
		case !p.Outcome.WriteRow:
			counts["keep"]++
			continue
		case !slices.Contains(db.Protocols, worker.Spec.Protocol):
			c.Action, unstorable = "reject", append(unstorable, worker.Authority)
		case p.Stored.Row == nil:
			c.Action = "insert"
		default:
			c.Action, c.Columns = "update", changedColumns(*p.Stored.Row, *p.Outcome.Row)
		}
		counts[c.Action]++
		e.Changes = append(e.Changes, c)
	}
	e.add(ok, "sync", "The next sync would insert %s, update %d and leave %d alone.", terminal.Count(counts["insert"], "row"), counts["update"], counts["keep"])
	e.warnOf("sync", held, "it is held, and turns LOST unless it is heard from before the hold ends.")
	e.warnOf("sync", lost, "its record is missing. If the registry was disturbed since a coordinator last ran, it is held before it turns LOST.")
	e.warnOf("sync", unstorable, "the database's proxyprotocol type lacks this worker's protocol, so its record would be rejected.")
}

// listing is the surveys, arranged for reconciliation.
type listing struct {
	registries []ports.Registry
	// live holds the usable instances by authority, and keys the key of every record that has not lapsed.
	live map[string][]domain.Instance
	keys map[string]bool
	// leader is the report of the coordinator that leads now, if one does.
	leader domain.Report
}

func (e *exam) listing() listing {
	l := listing{registries: e.registries, live: map[string][]domain.Instance{}, keys: map[string]bool{}}
	for _, survey := range e.surveys {
		for _, record := range survey.Records {
			if record.Lapsed {
				continue
			}
			l.keys[record.Key] = true
			if instance := record.Instance; record.Err == nil && !record.Stale {
				instance.Backend = survey.Address
				l.live[instance.Authority] = append(l.live[instance.Authority], instance)
			}
		}
	}
	return l
}

// about is what the listing says of one stored worker.
func (l listing) about(w domain.Worker) domain.Evidence {
	evidence := domain.Evidence{Seen: slices.Clone(l.live[w.Authority])}
	for _, known := range w.Instances {
		for i, seen := range evidence.Seen {
			if seen.Source == known.Source && seen.InstanceID == known.InstanceID {
				evidence.Seen[i].Backend = known.Backend
			}
		}
		has := func(r ports.Registry) bool { return r.Source() == known.Source && l.keys[r.Key(known.InstanceID)] }
		if known.Source != domain.SourceDirect && !slices.ContainsFunc(l.registries, has) && !l.leader.IsHeld(w.Authority) {
			evidence.Ended = append(evidence.Ended, domain.Ending{Backend: known.Backend, InstanceID: known.InstanceID, Reason: domain.Missing})
		}
	}
	return evidence
}
