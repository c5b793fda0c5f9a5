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
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestAnySeriesOfEvidenceKeepsTheRules(t *testing.T) {
	type key struct {
		source domain.Source
		id     string
	}
	rapid.Check(t, func(t *rapid.T) {
		l := newLife()
		live, departed := map[key]bool{}, map[string]bool{}
		var id uuid.UUID
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			k := key{
				rapid.SampledFrom([]domain.Source{redis, etcd, direct}).Draw(t, "source"),
				rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "id"),
			}
			var intent domain.Intent
			switch rapid.SampledFrom([]string{"seen", "seen", "ended", "ended", "goodbye", "cordon", "uncordon"}).Draw(t, "step") {
			case "seen":
				intent = seen(instance(k.source, k.id, onHost(rapid.SampledFrom([]string{"x", "y"}).Draw(t, "host"))))
				live[k] = true
			case "ended":
				intent = ended(k.source, k.id, domain.Missing)
				delete(live, k)
			case "goodbye":
				intent = goodbye(k.id)
				departed[k.id] = id != uuid.Nil
			case "cordon":
				intent.Cordon = &domain.Cordon{Reason: k.id}
			case "uncordon":
				intent.Uncordon = true
			}

			before, instances := l.Worker, slices.Clone(l.Worker.Instances)
			l.apply(intent)
			if !reflect.DeepEqual(before.Instances, instances) {
				t.Fatal("Reconcile modified its argument")
			}
			if again := l.apply(intent); again.Save {
				t.Fatalf("repeating %+v saved %+v", intent, again)
			}
			if l.Row == nil {
				continue
			}
			if id == uuid.Nil {
				id = l.Worker.ID
			}

			nodes, counts := 0, map[domain.Source]int{}
			for k := range live {
				if !departed[k.id] {
					counts[k.source]++
					nodes = max(nodes, counts[k.source])
				}
			}
			if l.Worker.ID != id || l.Row.Nodes != nodes || (l.Row.Status == domain.Alive) != (nodes > 0) {
				t.Fatalf("id %v, row %+v; want id %v and %d nodes", l.Worker.ID, l.Row, id, nodes)
			}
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
	})
}
