package domain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestDiffNamesFieldsAsBackendAIDoes(t *testing.T) {
	spec := domain.Spec{
		Hostname: "h", APIPort: 1, Protocol: domain.TCP, FrontendMode: domain.PortMode, TLSListen: true, TLSAdvertised: true,
		PortRange: domain.PortRange{End: 2}, WildcardDomain: "d", WildcardTrafficPort: 3,
		AcceptedTraffics: []domain.TrafficKind{domain.Interactive, domain.Inference}, FilteredAppsOnly: true,
		AppFilters: []domain.AppFilter{{Key: "a"}, {Key: "b"}}, TraefikMarkerPath: "p",
	}
	reordered, narrowed := spec, spec
	reordered.AcceptedTraffics = []domain.TrafficKind{domain.Inference, domain.Interactive, domain.Inference}
	reordered.AppFilters = []domain.AppFilter{{Key: "b"}, {Key: "a"}}
	narrowed.AppFilters = spec.AppFilters[:1]
	for want, other := range map[string]domain.Spec{
		"": reordered, "app_filters": narrowed,
		`hostname api_port protocol frontend_mode tls_listen tls_advertised port_range wildcard_domain wildcard_traffic_port
			accepted_traffics filtered_apps_only app_filters traefik_last_used_marker_path`: {},
	} {
		if got, back := spec.Diff(other), other.Diff(spec); !slices.Equal(got, strings.Fields(want)) || !slices.Equal(back, got) {
			t.Errorf("Diff() = %q, and the other way %q; want %q", got, back, want)
		}
	}
}

func TestSourcesOfAnyAdapterAreCountedAndOrdered(t *testing.T) {
	var intent domain.Intent
	for i, source := range []domain.Source{domain.SourceDirect, "ZOO", "ZOO", "CONSUL", domain.SourceEtcd, domain.SourceRedis} {
		intent.Seen = append(intent.Seen, domain.Instance{Record: domain.Record{InstanceID: "abcdef"[i : i+1]}, Source: source, Backend: string(source)})
	}
	w := domain.Reconcile(domain.Stored{}, intent, domain.Setting{NewID: uuid.New}).Worker
	if got, want := w.Explain(false), "It has 2 live instances in Redis and etcd and CONSUL and ZOO and direct registration."; got != want {
		t.Errorf("Explain() = %q, want %q", got, want)
	}
}
