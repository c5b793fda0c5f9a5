package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/bunstore"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// previewSync runs the real reconciliation on the surveys, and saves nothing.
func (e *exam) previewSync(ctx context.Context, config bunstore.Config, protocols []domain.Protocol, vouched map[string]bool) {
	if len(e.surveys) == 0 && !e.Attach || slices.ContainsFunc(e.surveys, func(s application.RegistrySurvey) bool { return s.Err != nil }) {
		e.add(skipped, "sync", "A preview needs a listing of every backend.")
		return
	}
	store, err := bunstore.Open(config)
	if err != nil {
		e.add(fail, "sync", "%v", err)
		return
	}
	e.Close(store)
	found := e.listing()
	previews, err := store.Preview(ctx, slices.Collect(maps.Keys(found.live)), func(stored domain.Stored) domain.Outcome {
		setting := domain.Setting{Now: time.Now(), NewID: uuid.New, Shared: e.Attach, BackendAIVouches: vouched[stored.Worker.Authority]}
		return domain.Reconcile(stored, domain.Intent{Evidence: found.about(stored.Worker)}, setting)
	})
	if err != nil {
		e.add(fail, "sync", "%v", err)
		return
	}

	counts := map[string]int{}
	var unstorable []string
	for _, p := range previews {
		worker := p.Outcome.Worker
		if worker.Status == domain.Alive {
			worker.Spec.AppFilters = worker.AppFilters()
			e.fleet[worker.Authority] = worker.Spec
		}
		c := change{Authority: worker.Authority, Columns: []column{}}
		switch {
		case !p.Outcome.WriteRow:
			counts["keep"]++
			continue
		case !slices.Contains(protocols, worker.Spec.Protocol):
			c.Action, unstorable = "reject", append(unstorable, worker.Authority)
		case p.Stored.Row == nil:
			c.Action = "insert"
		default:
			c.Action = "update"
			for _, name := range p.Stored.Row.Diff(*p.Outcome.Row) {
				c.Columns = append(c.Columns, column{name, cell(*p.Stored.Row, name), cell(*p.Outcome.Row, name)})
			}
		}
		counts[c.Action]++
		e.Changes = append(e.Changes, c)
	}
	e.add(ok, "sync", "The next sync would insert %s, update %d and leave %d alone.", terminal.Count(counts["insert"], "row"), counts["update"], counts["keep"])
	e.warnOf("sync", unstorable, "the database's proxyprotocol type lacks this worker's protocol, so its record would be rejected.")
}

// listing is the surveys, arranged for reconciliation.
type listing struct {
	registries []ports.Registry
	// live holds the usable instances by authority, and keys every record's key.
	live map[string][]domain.Instance
	keys map[string]bool
}

func (e *exam) listing() listing {
	l := listing{e.registries, map[string][]domain.Instance{}, map[string]bool{}}
	for _, survey := range e.surveys {
		for _, record := range survey.Records {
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
		holds := func(r ports.Registry) bool { return r.Source() == known.Source && l.keys[r.Key(known.InstanceID)] }
		if known.Source != domain.SourceDirect && !slices.ContainsFunc(l.registries, holds) {
			evidence.Ended = append(evidence.Ended, domain.Ending{Backend: known.Backend, InstanceID: known.InstanceID, Reason: domain.Missing})
		}
	}
	return evidence
}

// cell shows the column that [domain.Row.Diff] calls name; NULL is empty.
func cell(row domain.Row, name string) string {
	s := row.Spec
	var portRange, trafficPort string
	if !s.PortRange.IsZero() {
		portRange = fmt.Sprintf("%d-%d", s.PortRange.Start, s.PortRange.End)
	}
	if s.WildcardTrafficPort != 0 {
		trafficPort = fmt.Sprint(s.WildcardTrafficPort)
	}
	var traffics, filters []string
	for _, kind := range s.AcceptedTraffics {
		traffics = append(traffics, string(kind))
	}
	for _, filter := range s.AppFilters {
		filters = append(filters, filter.Key+"="+filter.Value)
	}
	return fmt.Sprint(map[string]any{
		"status": row.Status, "nodes": row.Nodes, "available_slots": row.AvailableSlots,
		"hostname": s.Hostname, "api_port": s.APIPort, "protocol": s.Protocol, "frontend_mode": s.FrontendMode,
		"tls_listen": s.TLSListen, "tls_advertised": s.TLSAdvertised,
		"port_range": portRange, "wildcard_domain": s.WildcardDomain, "wildcard_traffic_port": trafficPort,
		"accepted_traffics": strings.Join(traffics, ","), "filtered_apps_only": s.FilteredAppsOnly,
		"app_filters": strings.Join(filters, ","), "traefik_last_used_marker_path": s.TraefikMarkerPath,
	}[name])
}
