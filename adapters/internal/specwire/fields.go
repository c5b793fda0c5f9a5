// Package specwire declares each field of a [domain.Spec] for the wire. REST bodies
// and replies, their OpenAPI description, registry records and Backend.AI's TOML
// all follow from [Fields].
package specwire

import (
	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
)

type spec = domain.Spec

// Fields are in the order of a REST body. Those with a Mode follow frontend_mode.
var Fields = []Field{
	{Name: "frontend_mode", codec: enum("FrontendMode", domain.ParseFrontendMode, func(s *spec) *domain.FrontendMode { return &s.FrontendMode })},
	{Name: "protocol", Endpoint: "protocol", Rank: 1, codec: enum("Protocol", domain.ParseProtocol, func(s *spec) *domain.Protocol { return &s.Protocol })},
	{Name: "hostname", Endpoint: "address", codec: text(func(s *spec) *string { return &s.Hostname })},
	{Name: "tls_listen", codec: boolean(func(s *spec) *bool { return &s.TLSListen })},
	{Name: "tls_advertised", codec: boolean(func(s *spec) *bool { return &s.TLSAdvertised })},
	{Name: "api_port", Endpoint: "port", codec: port(func(s *spec) *int { return &s.APIPort })},
	{Name: "port_range", Mode: domain.PortMode, Description: "First and last port. Port mode needs it.", codec: portRange(func(s *spec) *domain.PortRange { return &s.PortRange })},
	{Name: "wildcard_domain", Mode: domain.WildcardMode, Description: "Wildcard mode needs it.", codec: optionalText(func(s *spec) *string { return &s.WildcardDomain })},
	{Name: "wildcard_traffic_port", Mode: domain.WildcardMode, codec: optionalPort(func(s *spec) *int { return &s.WildcardTrafficPort })},
	{Name: "filtered_apps_only", Rank: 1, codec: boolean(func(s *spec) *bool { return &s.FilteredAppsOnly })},
	{
		Name: "traefik_last_used_marker_path", Rank: 3, OmitNull: true, Description: "A registration without it keeps the stored one.",
		codec: optionalText(func(s *spec) *string { return &s.TraefikMarkerPath }),
	},
	{Name: "accepted_traffics", codec: traffics(func(s *spec) *[]domain.TrafficKind { return &s.AcceptedTraffics })},
	{Name: "app_filters", Rank: 2, NotInReply: true, codec: appFilters(func(s *spec) *[]domain.AppFilter { return &s.AppFilters })},
}

// Field is one field of a spec. Only Name and codec have to be set.
type Field struct {
	// Name is the key in a REST body, in a record's extra and in [proxy_worker].
	Name string
	codec
	// Description is for OpenAPI.
	Description string
	// Mode, if set, is the only frontend mode in which the field is read.
	Mode domain.FrontendMode
	// NotInReply leaves the field out of REST replies.
	NotInReply bool

	// Endpoint, if set, is the key in a record's endpoint, which holds it instead of extra.
	Endpoint string
	// Rank puts the field after those of a lower rank in a record.
	Rank int
	// OmitNull leaves a null out of a record.
	OmitNull bool
}

// Read sets the field of s from v.
func (f *Field) Read(v loose.Value, s *domain.Spec) {
	if f.Mode == "" || f.Mode == s.FrontendMode {
		f.read(v, s)
	}
}
