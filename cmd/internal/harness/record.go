package harness

import "github.com/appproxy-discovery/rollcall/domain"

// SampleRecord is what an announcer inside a test announces. Its host does not exist.
func SampleRecord(authority string) domain.Record {
	return domain.Record{Authority: authority, Spec: domain.Spec{
		Hostname: authority + ".test", APIPort: APIPort, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
		PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
	}}
}
