package domain_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestCapacityCountsWhatPlacementCouldUse(t *testing.T) {
	worker := func(protocol domain.Protocol, status domain.Status, used int) domain.Worker {
		return domain.Worker{Status: status, OccupiedSlots: used, Spec: domain.Spec{
			Protocol: protocol, FrontendMode: domain.PortMode, PortRange: domain.PortRange{Start: 1, End: 10}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
		}}
	}
	open, full, cordoned, archived := worker(domain.HTTP, domain.Alive, 3), worker(domain.HTTP, domain.Alive, 12), worker(domain.HTTP, domain.Alive, 1), worker(domain.VNC, domain.Lost, 0)
	cordoned.Cordon, archived.Archived = &domain.Cordon{}, true
	fleet := domain.CapacityOf([]domain.Worker{worker(domain.TCP, domain.Lost, 5), open, full, cordoned, archived, worker(domain.RDP, domain.Terminated, 0)})
	want := []domain.Capacity{
		{Protocol: domain.HTTP, Traffic: domain.Interactive, Workers: 2, Open: 1, FreeSlots: 7, UsedSlots: 16},
		{Protocol: domain.TCP, Traffic: domain.Interactive},
	}
	if diff := cmp.Diff(want, fleet); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for name, test := range map[string]struct {
		worker   domain.Worker
		unserved int
	}{"the last with room": {open, 1}, "a full one": {full, 0}, "a cordoned one": {cordoned, 0}} {
		if got := domain.Unserved(fleet, domain.CapacityOf([]domain.Worker{test.worker})); len(got) != test.unserved {
			t.Errorf("without %s: %+v", name, got)
		}
	}
}
