package doctor

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestChangedColumnsShowBothValues(t *testing.T) {
	from := domain.Row{Status: domain.Lost, Spec: domain.Spec{Hostname: "a", PortRange: domain.PortRange{Start: 1, End: 2}}}
	to := domain.Row{Status: domain.Alive, Nodes: 1, Spec: domain.Spec{
		Hostname: "a", TLSListen: true, WildcardTrafficPort: 443,
		AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference}, AppFilters: []domain.AppFilter{{Key: "k", Value: "v"}},
	}}
	want := []column{
		{"tls_listen", "false", "true"}, {"port_range", "1-2", ""}, {"wildcard_traffic_port", "", "443"},
		{"accepted_traffics", "", "INTERACTIVE,INFERENCE"}, {"app_filters", "", "k=v"}, {"status", "LOST", "ALIVE"}, {"nodes", "0", "1"},
	}
	if diff := cmp.Diff(want, changedColumns(from, to)); diff != "" {
		t.Errorf("columns (-want +got):\n%s", diff)
	}
}
