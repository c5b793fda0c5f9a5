package workerapi

import "github.com/appproxy-discovery/rollcall/domain"

// Spec holds the fields that a registration and a reply have in common.
type Spec struct {
	Authority           string   `json:"authority"`
	FrontendMode        string   `json:"frontend_mode"`
	Protocol            string   `json:"protocol"`
	Hostname            string   `json:"hostname"`
	TLSListen           bool     `json:"tls_listen"`
	TLSAdvertised       bool     `json:"tls_advertised"`
	APIPort             int      `json:"api_port"`
	PortRange           *[2]int  `json:"port_range"`
	WildcardDomain      *string  `json:"wildcard_domain"`
	WildcardTrafficPort *int     `json:"wildcard_traffic_port"`
	FilteredAppsOnly    bool     `json:"filtered_apps_only"`
	TraefikMarkerPath   *string  `json:"traefik_last_used_marker_path"`
	AcceptedTraffics    []string `json:"accepted_traffics"`
}

func newSpec(authority string, s domain.Spec) Spec {
	traffics := make([]string, len(s.AcceptedTraffics))
	for i, kind := range s.AcceptedTraffics {
		traffics[i] = kind.Wire()
	}
	return Spec{
		Authority:           authority,
		FrontendMode:        s.FrontendMode.Wire(),
		Protocol:            s.Protocol.Wire(),
		Hostname:            s.Hostname,
		TLSListen:           s.TLSListen,
		TLSAdvertised:       s.TLSAdvertised,
		APIPort:             s.APIPort,
		PortRange:           OrNull([2]int{s.PortRange.Start, s.PortRange.End}),
		WildcardDomain:      OrNull(s.WildcardDomain),
		WildcardTrafficPort: OrNull(s.WildcardTrafficPort),
		FilteredAppsOnly:    s.FilteredAppsOnly,
		TraefikMarkerPath:   OrNull(s.TraefikMarkerPath),
		AcceptedTraffics:    traffics,
	}
}

// Registration is the body of a PUT.
type Registration struct {
	Spec
	AppFilters []AppFilter `json:"app_filters"`

	// The rest is ours. Backend.AI ignores it.
	Version           string            `json:"version,omitempty"`
	PrometheusAddress string            `json:"prometheus_address,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
}

type AppFilter struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func NewRegistration(record domain.Record) Registration {
	filters := make([]AppFilter, len(record.Spec.AppFilters))
	for i, filter := range record.Spec.AppFilters {
		filters[i] = AppFilter(filter)
	}
	return Registration{
		Spec:              newSpec(record.Authority, record.Spec),
		AppFilters:        filters,
		Version:           record.Version,
		PrometheusAddress: record.PrometheusAddress,
		Labels:            record.Labels,
	}
}
