package domain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	redis  = domain.SourceRedis
	etcd   = domain.SourceEtcd
	direct = domain.SourceDirect
)

func TestStatusFollowsLiveInstances(t *testing.T) {
	address := domain.InstanceIDOfAddress("192.0.2.1")
	restarted := seen(instance(direct, address))
	restarted.Restarted = address
	retire := domain.Intent{Retire: true}

	tests := map[string]struct {
		intents []domain.Intent
		want    []string
		nodes   int
		sources []domain.Source
	}{
		"nothing is made of an absent worker": {
			intents: []domain.Intent{goodbye("a"), ended(redis, "a", domain.Missing), retire, {Cordon: &domain.Cordon{}}},
		},
		"a direct instance registers": {
			[]domain.Intent{seen(instance(direct, "a"))}, []string{"ALIVE/REGISTERED"}, 1, []domain.Source{direct},
		},
		"one process in every source is one node": {
			[]domain.Intent{seen(instance(etcd, "a")), seen(instance(direct, "a"), instance(redis, "a"))},
			[]string{"ALIVE/DISCOVERED"}, 1, []domain.Source{redis, etcd, direct},
		},
		"nodes is the largest count in one source": {
			[]domain.Intent{seen(instance(redis, "a"), instance(redis, "b")), seen(instance(direct, address))},
			[]string{"ALIVE/DISCOVERED"}, 2, []domain.Source{redis, direct},
		},
		"one of a pair leaves": {
			[]domain.Intent{seen(instance(redis, "a"), instance(redis, "b")), goodbye("a")},
			[]string{"ALIVE/DISCOVERED"}, 1, []domain.Source{redis},
		},
		"absence from one source leaves the others": {
			[]domain.Intent{seen(instance(redis, "a")), seen(instance(direct, "a")), ended(redis, "a", domain.Missing)},
			[]string{"ALIVE/DISCOVERED"}, 1, []domain.Source{direct},
		},
		"a goodbye ends the instance everywhere, for good": {
			[]domain.Intent{seen(instance(redis, "a"), instance(etcd, "a")), goodbye("a"), seen(instance(etcd, "a"))},
			[]string{"ALIVE/DISCOVERED", "LOST/UNREGISTERED"}, 0, []domain.Source{redis, etcd},
		},
		"an address can be used again after a goodbye": {
			[]domain.Intent{restarted, goodbye(address), seen(instance(direct, address))},
			[]string{"ALIVE/REGISTERED", "LOST/UNREGISTERED", "ALIVE/RECOVERED"}, 1, []domain.Source{direct},
		},
		"a missing record returns": {
			[]domain.Intent{seen(instance(redis, "a")), ended(redis, "a", domain.Missing), seen(instance(redis, "a"))},
			[]string{"ALIVE/DISCOVERED", "LOST/MISSING", "ALIVE/RECOVERED"}, 1, []domain.Source{redis},
		},
		"a retired instance never counts again": {
			[]domain.Intent{seen(instance(redis, "a")), retire, ended(redis, "a", domain.Missing), seen(instance(redis, "a"), instance(direct, "a"))},
			[]string{"ALIVE/DISCOVERED", "TERMINATED/RETIRED"}, 0, []domain.Source{redis},
		},
		"a new instance ends retirement, and the old one still does not count": {
			[]domain.Intent{seen(instance(redis, "a")), retire, seen(instance(redis, "b")), goodbye("b")},
			[]string{"ALIVE/DISCOVERED", "TERMINATED/RETIRED", "ALIVE/RECOVERED", "LOST/UNREGISTERED"}, 0, []domain.Source{redis},
		},
		"a restart at a retired address ends retirement": {
			[]domain.Intent{restarted, retire, seen(instance(direct, address)), restarted},
			[]string{"ALIVE/REGISTERED", "TERMINATED/RETIRED", "ALIVE/RECOVERED"}, 1, []domain.Source{direct},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			l := newLife()
			l.apply(test.intents...)
			if got := l.statuses(); !slices.Equal(got, test.want) {
				t.Errorf("status events = %v, want %v", got, test.want)
			}
			if l.Worker.Nodes != test.nodes || !slices.Equal(l.Worker.Sources, test.sources) {
				t.Errorf("nodes, sources = %d, %v; want %d, %v", l.Worker.Nodes, l.Worker.Sources, test.nodes, test.sources)
			}
		})
	}
}

func TestSpecIsThatOfTheInstanceFirstSeenLast(t *testing.T) {
	registeredAt := func(at time.Time) func(*domain.Record) { return func(r *domain.Record) { r.RegisteredAt = at } }
	l := newLife()
	expect := func(step, host string, disagree ...string) {
		t.Helper()
		if got := l.Row.Spec.Hostname; got != host || !slices.Equal(l.Worker.Disagreements(), disagree) {
			t.Errorf("%s: hostname %q, disagreements %v; want %q, %v", step, got, l.Worker.Disagreements(), host, disagree)
		}
	}
	l.apply(seen(instance(redis, "a", onHost("late"), registeredAt(noon)), instance(redis, "b", onHost("early"), registeredAt(noon.Add(-time.Hour)))))
	expect("seen together, so registration time decides", "late", "hostname")
	l.apply(seen(instance(redis, "c", onHost("slow-clock"), registeredAt(noon.AddDate(-1, 0, 0)))))
	expect("seen later, whatever its clock says", "slow-clock", "hostname")
	l.apply(seen(instance(direct, "a", onHost("late"))))
	expect("an old instance in a new source", "slow-clock", "hostname")
	last := l.apply(goodbye("b"), goodbye("c"))
	expect("the newest left", "late")
	if got := last.Events[len(last.Events)-1]; got.Kind != domain.SpecEvent || !slices.Equal(got.Fields, []string{"hostname"}) {
		t.Errorf("last event = %+v, want a spec event for hostname", got)
	}
}

func TestAbsentMarkerPathLeavesTheStoredOne(t *testing.T) {
	l := withForeignRow(domain.Alive)
	l.Row.Spec.TraefikMarkerPath = "/run/markers"
	l.apply(seen(instance(redis, "a")))
	if got := l.Row.Spec.TraefikMarkerPath; got != "/run/markers" {
		t.Errorf("marker path = %q, want the stored one", got)
	}
}

func TestCordonEmptiesOnlyTheRowAndSurvivesAnnouncements(t *testing.T) {
	l := newLife()
	l.apply(seen(instance(redis, "a")), domain.Intent{Cordon: &domain.Cordon{ExpiresAt: noon.Add(time.Hour)}}, goodbye("a"), seen(instance(redis, "b")))
	if len(l.Row.Spec.AcceptedTraffics) != 0 || len(l.Worker.Spec.AcceptedTraffics) != 1 || l.Worker.Status != domain.Alive || l.Worker.CanTakeApp() {
		t.Errorf("under a cordon: row %+v, worker %+v", l.Row, l.Worker)
	}
	l.setting.Now = noon.Add(time.Hour)
	last := l.apply(domain.Intent{})
	if len(l.Row.Spec.AcceptedTraffics) != 1 || !l.Worker.CanTakeApp() || last.Events[0].Note != "cordon expired" {
		t.Errorf("after expiry: row %+v, events %+v", l.Row, last.Events)
	}
}

func TestRowOfOursIsRepairedWithoutAnEvent(t *testing.T) {
	for name, damage := range map[string]func(*life){
		"status":  func(l *life) { l.Row.Status = domain.Lost },
		"nodes":   func(l *life) { l.Row.Nodes = -4 },
		"slots":   func(l *life) { l.Row.AvailableSlots = 1 },
		"spec":    func(l *life) { l.Row.Spec.APIPort = 1 },
		"deleted": func(l *life) { l.Row = nil },
	} {
		l := newLife()
		want := *l.apply(seen(instance(redis, "a"))).Row
		id := l.Worker.ID
		damage(l)
		if last := l.apply(domain.Intent{}); len(last.Events) > 0 || len(want.Diff(*l.Row)) > 0 || l.Worker.ID != id {
			t.Errorf("%s: events %v, row %+v; want none and %+v", name, last.Events, l.Row, want)
		}
	}
}

func TestFilterThatSomebodyElseInsertedIsNotInsertedAgain(t *testing.T) {
	theirs, ours := domain.AppFilter{Key: "a", Value: "1"}, domain.AppFilter{Key: "b", Value: "2"}
	l := withForeignRow(domain.Alive)
	l.Worker.OtherFilters = []domain.AppFilter{theirs}
	l.apply(seen(instance(redis, "a", func(r *domain.Record) { r.Spec.AppFilters = []domain.AppFilter{theirs, ours} })))
	if got := l.Row.Spec.AppFilters; !slices.Equal(got, []domain.AppFilter{ours}) || len(l.Worker.AppFilters()) != 2 {
		t.Errorf("our filter rows = %v, all filters = %v", got, l.Worker.AppFilters())
	}
}

func TestForeignRowIsMirroredAndNeverWritten(t *testing.T) {
	l := withForeignRow(domain.Alive)
	for _, status := range []domain.Status{domain.Alive, domain.Lost, domain.Alive, "sleepy", "sleepy"} {
		l.Row.Status = status
		if l.apply(domain.Intent{}).WriteRow {
			t.Errorf("a foreign row with status %q was written", status)
		}
	}
	l.Row = nil
	if l.apply(domain.Intent{}).WriteRow {
		t.Error("a deleted foreign row was brought back")
	}
	if got, want := l.statuses(), []string{"ALIVE/MIRRORED", "LOST/MIRRORED", "ALIVE/MIRRORED", "LOST/MIRRORED"}; !slices.Equal(got, want) {
		t.Errorf("status events = %v, want %v", got, want)
	}
}

func TestCordonOfAForeignRowGivesItsTrafficsBack(t *testing.T) {
	l := withForeignRow(domain.Alive)
	want := *l.Row
	l.apply(domain.Intent{Cordon: &domain.Cordon{}}, domain.Intent{})
	if len(l.Row.Spec.AcceptedTraffics) != 0 || len(l.Worker.Spec.AcceptedTraffics) != 1 {
		t.Errorf("under a cordon: row %+v, spec %+v", l.Row, l.Worker.Spec)
	}
	if l.apply(domain.Intent{Uncordon: true}); len(want.Diff(*l.Row)) > 0 {
		t.Errorf("row = %+v, want %+v", l.Row, want)
	}
}

func TestSharedRowIsOursOnlyWhileWeHoldEvidence(t *testing.T) {
	for vouches, want := range map[bool][]string{
		false: {"ALIVE/MIRRORED", "LOST/UNREGISTERED", "ALIVE/MIRRORED"},
		true:  {"ALIVE/MIRRORED"},
	} {
		l := withForeignRow(domain.Alive)
		l.setting.Shared, l.setting.BackendAIVouches = true, vouches
		l.apply(domain.Intent{}, seen(instance(redis, "a")))
		if l.Worker.Mirrored || l.Row.Nodes != 1 {
			t.Errorf("with evidence: mirrored %v, nodes %d", l.Worker.Mirrored, l.Row.Nodes)
		}
		l.apply(goodbye("a"))
		l.Row.Status = domain.Alive // a heartbeat reaches Backend.AI
		if l.apply(domain.Intent{}).WriteRow || !slices.Equal(l.statuses(), want) {
			t.Errorf("vouches %v: status events = %v, want %v, and no write", vouches, l.statuses(), want)
		}
	}
}

func TestFillingInLabelsAndVersionSavesNoSignOfLife(t *testing.T) {
	sighting := seen(instance(redis, "a", func(r *domain.Record) { r.Labels, r.Version = map[string]string{"rack": "r1"}, "26.8.1" }))
	l := newLife()
	l.apply(sighting)
	heard := l.Worker.LastSeenAt
	l.Worker.Labels, l.Worker.Version = nil, "" // as release 1 stored it
	l.apply(sighting)
	if w := l.Worker; w.Labels["rack"] != "r1" || w.Version != "26.8.1" {
		t.Errorf("labels = %v and version = %q, want those of the instance", w.Labels, w.Version)
	}
	if w := l.Worker; !w.LastSeenAt.Equal(heard) || !w.Instances[0].LastSeenAt.Equal(heard) {
		t.Errorf("last seen at %v, and its instance at %v, want %v", w.LastSeenAt, w.Instances[0].LastSeenAt, heard)
	}
}
