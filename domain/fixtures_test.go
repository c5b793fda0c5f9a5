package domain_test

import (
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func portSpec() domain.Spec {
	return domain.Spec{
		Hostname: "edge.example.com", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
		PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
	}
}

func backendOf(source domain.Source) string {
	if source == domain.SourceDirect {
		return domain.DirectBackend
	}
	return string(source)
}

func instance(source domain.Source, id string, edits ...func(*domain.Record)) domain.Instance {
	record := domain.Record{InstanceID: id, Authority: "edge", Spec: portSpec()}
	for _, edit := range edits {
		edit(&record)
	}
	return domain.Instance{Record: record, Source: source, Backend: backendOf(source)}
}

func onHost(name string) func(*domain.Record) {
	return func(r *domain.Record) { r.Spec.Hostname = name }
}

func seen(instances ...domain.Instance) domain.Intent {
	return domain.Intent{Evidence: domain.Evidence{Seen: instances}}
}

func ended(source domain.Source, id string, reason domain.Reason) domain.Intent {
	return domain.Intent{Evidence: domain.Evidence{Ended: []domain.Ending{{Backend: backendOf(source), InstanceID: id, Reason: reason}}}}
}

func goodbye(id string) domain.Intent {
	return domain.Intent{Evidence: domain.Evidence{Goodbyes: []domain.Goodbye{{Authority: "edge", InstanceID: id}}}}
}

// life is one worker's way through a series of transactions.
type life struct {
	domain.Stored
	setting domain.Setting
	events  []domain.Event
}

func newLife() *life {
	return &life{Stored: domain.Stored{Worker: domain.Worker{Authority: "edge"}}, setting: domain.Setting{Now: noon, NewID: uuid.New}}
}

// withForeignRow starts from a row that somebody else wrote.
func withForeignRow(status domain.Status) *life {
	l := newLife()
	l.Worker.ID = uuid.New()
	l.Row = &domain.Row{Status: status, Nodes: 3, AvailableSlots: 96, Spec: portSpec()}
	return l
}

// apply reconciles and saves as a store does, a second later each time.
func (l *life) apply(intents ...domain.Intent) (last domain.Outcome) {
	for _, intent := range intents {
		l.setting.Now = l.setting.Now.Add(time.Second)
		last = domain.Reconcile(l.Stored, intent, l.setting)
		if last.Save {
			l.Worker = last.Worker
		}
		if last.WriteRow {
			row := *last.Row
			l.Row = &row
		}
		l.events = append(l.events, last.Events...)
	}
	return last
}

// statuses returns the status events as "STATUS/REASON".
func (l *life) statuses() []string {
	var words []string
	for _, e := range l.events {
		if e.Kind == domain.StatusEvent {
			words = append(words, string(e.To)+"/"+string(e.Reason))
		}
	}
	return words
}
