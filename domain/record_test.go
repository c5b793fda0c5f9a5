package domain_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestValidationNamesTheFieldAndAFix(t *testing.T) {
	wildcard := func(r *domain.Record) { r.Spec.FrontendMode = domain.WildcardMode }
	filter := func(key, value string) func(*domain.Record) {
		return func(r *domain.Record) { r.Spec.AppFilters = []domain.AppFilter{{Key: key, Value: value}} }
	}
	tests := []struct {
		field string
		edit  func(*domain.Record)
	}{
		{"", func(r *domain.Record) { r.Authority = strings.Repeat("워", 255) }},
		{"", func(r *domain.Record) { r.Authority = `<b>'; DROP TABLE workers; --` }},
		{"", func(r *domain.Record) { r.Spec.PortRange = domain.PortRange{Start: 80, End: 80} }},
		{"", func(r *domain.Record) { wildcard(r); r.Spec.WildcardDomain = ".apps.example.com" }},
		{"authority", func(r *domain.Record) { r.Authority = " " }},
		{"authority", func(r *domain.Record) { r.Authority = strings.Repeat("a", 256) }},
		{"authority", func(r *domain.Record) { r.Authority = "a\x1b[2J" }},
		{"id", func(r *domain.Record) { r.InstanceID = "" }},
		{"hostname", onHost("\xff")},
		{"", onHost("::1")},
		{"", onHost("[2001:db8::80]")},
		{"hostname", onHost("https://edge")},
		{"hostname", onHost("edge:10201")},
		{"hostname", onHost("edge/api")},
		{"hostname", onHost("root@edge")},
		{"hostname", onHost("edge 1")},
		{"hostname", onHost("[::1]:10201")},
		{"wildcard_domain", func(r *domain.Record) { wildcard(r); r.Spec.WildcardDomain = "*.apps.example.com" }},
		{"api_port", func(r *domain.Record) { r.Spec.APIPort = 65536 }},
		{"protocol", func(r *domain.Record) { r.Spec.Protocol = "gopher" }},
		{"frontend_mode", func(r *domain.Record) { r.Spec.FrontendMode = "" }},
		{"port_range", func(r *domain.Record) { r.Spec.PortRange = domain.PortRange{} }},
		{"port_range", func(r *domain.Record) { r.Spec.PortRange = domain.PortRange{Start: 9, End: 8} }},
		{"port_range", func(r *domain.Record) { r.Spec.PortRange = domain.PortRange{Start: 0, End: 8} }},
		{"wildcard_domain", wildcard},
		{"wildcard_traffic_port", func(r *domain.Record) { wildcard(r); r.Spec.WildcardDomain, r.Spec.WildcardTrafficPort = "x", -1 }},
		{"accepted_traffics", func(r *domain.Record) { r.Spec.AcceptedTraffics = []domain.TrafficKind{"batch"} }},
		{"app_filters", func(r *domain.Record) { r.Spec.AppFilters = make([]domain.AppFilter, domain.MaxAppFilters+1) }},
		{"app_filters[0].key", filter(strings.Repeat("k", 97), "v")},
		{"app_filters[0].value", filter("k", "a\x00b")},
		{"traefik_last_used_marker_path", func(r *domain.Record) { r.Spec.TraefikMarkerPath = "\x00" }},
		{"version", func(r *domain.Record) { r.Version = "\x00" }},
		{"prometheus_address", func(r *domain.Record) { r.PrometheusAddress = "\x00" }},
		{"labels", func(r *domain.Record) { r.Labels = map[string]string{"zone": "\x00"} }},
	}
	for i, test := range tests {
		err := instance(redis, "a", test.edit).Validate()
		field, refused := errors.AsType[*domain.FieldError](err)
		if refused != (test.field != "") || refused && (field.Field != test.field || field.Fix == "") {
			t.Errorf("case %d: Validate() = %v, want an error with a fix for field %q", i, err, test.field)
		}
	}
}

func TestEnumsAreReadAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{"h2", "HTTP2", " Http2 ", "ProxyProtocol.HTTP2"} {
		if got, err := domain.ParseProtocol(text); got != domain.HTTP2 {
			t.Errorf("ParseProtocol(%q) = %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"wildcard", "WILDCARD_DOMAIN"} {
		if got, err := domain.ParseFrontendMode(text); got != domain.WildcardMode {
			t.Errorf("ParseFrontendMode(%q) = %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"batch", "", "interactive.inference", "1.inference"} {
		if got, err := domain.ParseTrafficKind(text); err == nil || !strings.Contains(err.Error(), "use one of interactive, inference") {
			t.Errorf("ParseTrafficKind(%q) = %q, %v; want an error that lists the choices", text, got, err)
		}
	}
}

func TestCursorSurvivesItsText(t *testing.T) {
	want := domain.Cursor{Log: "K3J9", Seq: 41}
	if got, err := domain.ParseCursor("after", want.String()); got != want {
		t.Errorf("ParseCursor(%q) = %v, %v", want, got, err)
	}
	for _, text := range []string{"41", "-41", "K3J9-", "K3J9--1", "K3J9-99999999999999999999"} {
		if got, err := domain.ParseCursor("after", text); err == nil {
			t.Errorf("ParseCursor(%q) = %v, want an error", text, got)
		}
	}
}
