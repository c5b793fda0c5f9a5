package domain_test

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// TestMain seeds the property tests; -rapid.seed=0 explores new cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type instanceKey struct {
	source domain.Source
	id     string
}

// model is rules 2 and 7 of docs/architecture.md, for one worker.
type model struct {
	// live includes retired instances, and no departed ones.
	live              map[instanceKey]bool
	departed, retired map[string]bool
	// status is empty until there is a row. status and nodes are the row's.
	status domain.Status
	nodes  int
	// foreign means that we only mirror the row.
	foreign  bool
	cordoned bool
}

var addressID = domain.InstanceIDOfAddress("192.0.2.1")

// draw returns the next intent, and changes the model's instances, or the row,
// as that step should.
func (m *model) draw(t *rapid.T, l *life) (intent domain.Intent) {
	k := instanceKey{
		rapid.SampledFrom([]domain.Source{redis, etcd, direct}).Draw(t, "source"),
		rapid.SampledFrom([]string{"a", "b", "c", "d", "e", addressID}).Draw(t, "id"),
	}
	exists := m.status != ""
	l.setting.BackendAIVouches = l.setting.Shared && rapid.Bool().Draw(t, "heartbeats to Backend.AI")
	steps := []string{"seen", "ended", "goodbye", "retire", "overwrite", "restart", "seen", "ended", "cordon", "uncordon"}
	switch rapid.SampledFrom(steps).Draw(t, "step") {
	case "seen":
		intent = seen(instance(k.source, k.id, onHost(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "host"))))
		if !m.departed[k.id] {
			m.live[k] = true
		}
	case "ended":
		intent = ended(k.source, k.id, domain.Missing)
		delete(m.live, k)
	case "goodbye":
		intent = goodbye(k.id)
		m.endEverywhere(k.id)
		m.departed[k.id] = exists && k.id != addressID
	case "restart":
		intent = seen(instance(direct, addressID))
		intent.Restarted = addressID
		m.endEverywhere(addressID)
		delete(m.retired, addressID)
		m.live[instanceKey{direct, addressID}] = true
	case "retire":
		intent.Retire = true
		for k := range m.live {
			m.retired[k.id] = true
		}
	case "overwrite":
		if exists {
			l.Row.Status, l.Row.Nodes = drawStatus(t), rapid.IntRange(0, 3).Draw(t, "nodes")
			l.Row.AvailableSlots = rapid.IntRange(0, 3).Draw(t, "slots")
		}
	case "cordon":
		intent.Cordon, m.cordoned = &domain.Cordon{Reason: k.id}, exists
	case "uncordon":
		intent.Uncordon, m.cordoned = true, false
	}
	return intent
}

func drawStatus(t *rapid.T) domain.Status {
	return rapid.SampledFrom([]domain.Status{domain.Alive, domain.Lost, domain.Terminated}).Draw(t, "status")
}

func (m *model) endEverywhere(id string) {
	for _, source := range []domain.Source{redis, etcd, direct} {
		delete(m.live, instanceKey{source, id})
	}
}

// decide sets what row should become, and names the rule that applied.
func (m *model) decide(intent domain.Intent, row *domain.Row, setting domain.Setting) (rule string) {
	nodes, counts, anyRetired := 0, map[domain.Source]int{}, false
	for k := range m.live {
		if m.retired[k.id] {
			anyRetired = true
		} else {
			counts[k.source]++
			nodes = max(nodes, counts[k.source])
		}
	}
	switch {
	case nodes > 0:
		rule = map[bool]string{false: "alive", true: "take over"}[m.foreign]
		m.status, m.nodes, m.foreign = domain.Alive, nodes, false
		if !anyRetired {
			clear(m.retired)
		}
	case row == nil:
		return "absent"
	case m.foreign:
		rule, m.status, m.nodes = "mirror", row.Status, row.Nodes
	case setting.BackendAIVouches && len(m.live) == 0:
		rule, m.status, m.nodes, m.foreign = "hand back", row.Status, row.Nodes, true
	default:
		rule, m.nodes, m.foreign = "stay", 0, setting.Shared && len(m.live) == 0
		if m.status == domain.Alive {
			rule, m.status = "lose", domain.Lost
		}
	}
	if intent.Retire {
		m.status = domain.Terminated
	}
	return rule
}

func TestAnySeriesOfEvidenceKeepsTheRules(t *testing.T) {
	reached := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		l := newLife()
		m := &model{live: map[instanceKey]bool{}, departed: map[string]bool{}, retired: map[string]bool{}}
		if rapid.Bool().Draw(t, "somebody else made the row") {
			l = withForeignRow(drawStatus(t))
			m.status, m.foreign = l.Row.Status, true
		}
		l.setting.Shared = rapid.Bool().Draw(t, "attached")
		id := l.Worker.ID
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			intent, was := m.draw(t, l), m.status
			reached[m.decide(intent, l.Row, l.setting)+" from "+string(was)] = true

			before, instances := l.Worker, slices.Clone(l.Worker.Instances)
			outcome := l.apply(intent)
			if !reflect.DeepEqual(before.Instances, instances) {
				t.Fatal("Reconcile modified its argument")
			}
			if again := l.apply(intent); again.Save {
				t.Fatalf("repeating %+v saved %+v", intent, again)
			}
			if l.Row == nil {
				if m.status != "" {
					t.Fatalf("there is no row, want one that is %s", m.status)
				}
				continue
			}
			if id == uuid.Nil {
				id = l.Worker.ID
			}
			if l.Worker.ID != id {
				t.Fatalf("id %v, want %v", l.Worker.ID, id)
			}
			m.checkRow(t, l)
			if before.Mirrored && m.foreign && outcome.WriteRow && !intent.Retire && intent.Cordon == nil && !intent.Uncordon {
				t.Fatalf("%+v wrote somebody else's row", intent)
			}
			checkEventsReplayToTheRow(t, l)
		}
	})
	for _, want := range []string{
		"alive from TERMINATED", "stay from TERMINATED", "lose from ALIVE",
		"take over from LOST", "take over from TERMINATED", "mirror from ALIVE", "hand back from ALIVE",
	} {
		if !reached[want] && !t.Failed() {
			t.Errorf("no series reached %q, so that rule went unchecked", want)
		}
	}
}

func (m *model) checkRow(t *rapid.T, l *life) {
	if l.Row.Status != m.status || l.Row.Nodes != m.nodes || l.Worker.Status != m.status || l.Worker.Mirrored != m.foreign {
		t.Fatalf("row %+v, worker %+v; want %s with %d nodes, mirrored %v", l.Row, l.Worker, m.status, m.nodes, m.foreign)
	}
	if closed := len(l.Row.Spec.AcceptedTraffics) == 0; closed != m.cordoned || len(l.Worker.Spec.AcceptedTraffics) == 0 {
		t.Fatalf("cordoned %v, but the row accepts %v and the spec %v", m.cordoned, l.Row.Spec.AcceptedTraffics, l.Worker.Spec.AcceptedTraffics)
	}
}

func checkEventsReplayToTheRow(t *rapid.T, l *life) {
	var replayed domain.Status
	for _, e := range l.events {
		if e.From != replayed || e.Kind == domain.StatusEvent && e.Reason == "" {
			t.Fatalf("event %+v does not follow %q", e, replayed)
		}
		replayed = e.To
	}
	if replayed != l.Row.Status {
		t.Fatalf("events end in %q, the row in %q", replayed, l.Row.Status)
	}
}
