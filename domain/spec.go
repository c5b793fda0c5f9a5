package domain

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits of a spec. The lengths are those of Backend.AI's columns, in characters.
const (
	MaxAppFilters = 256

	maxHostname    = 1024
	maxPath        = 1024
	maxFilterKey   = 96
	maxFilterValue = 1024
	maxPort        = 65535
)

// UnlimitedSlots is the available_slots of a wildcard worker.
const UnlimitedSlots = -1

// PortRange is a span of ports, both ends included. The zero value is no range.
type PortRange struct {
	Start, End int
}

// IsZero reports whether there is no range.
func (r PortRange) IsZero() bool { return r == PortRange{} }

// Overlaps reports whether the two ranges share a port.
func (r PortRange) Overlaps(other PortRange) bool {
	return !r.IsZero() && !other.IsZero() && r.Start <= other.End && other.Start <= r.End
}

// AppFilter reserves a worker for the apps whose property Key has Value.
type AppFilter struct {
	Key, Value string
}

// Spec is what a worker offers. Zero values stand for SQL NULL. Each field's tag
// is its name in Backend.AI, by which [Spec.Diff] reports it.
type Spec struct {
	Hostname      string       `name:"hostname"`
	APIPort       int          `name:"api_port"`
	Protocol      Protocol     `name:"protocol"`
	FrontendMode  FrontendMode `name:"frontend_mode"`
	TLSListen     bool         `name:"tls_listen"`
	TLSAdvertised bool         `name:"tls_advertised"`

	// PortRange is set in port mode.
	PortRange PortRange `name:"port_range"`
	// WildcardDomain and, optionally, WildcardTrafficPort are set in wildcard mode.
	WildcardDomain      string `name:"wildcard_domain"`
	WildcardTrafficPort int    `name:"wildcard_traffic_port"`

	AcceptedTraffics []TrafficKind `name:"accepted_traffics"`
	FilteredAppsOnly bool          `name:"filtered_apps_only"`
	AppFilters       []AppFilter   `name:"app_filters"`

	// TraefikMarkerPath, when empty in an announcement, leaves the stored one.
	TraefikMarkerPath string `name:"traefik_last_used_marker_path"`
}

// AvailableSlots is how many apps the spec has room for, or [UnlimitedSlots].
// In a mode that we do not know, only a port range sets a limit.
func (s Spec) AvailableSlots() int {
	if s.FrontendMode == WildcardMode || s.PortRange.IsZero() && s.FrontendMode.OrUnknown() == Unknown {
		return UnlimitedSlots
	}
	return s.PortRange.End - s.PortRange.Start + 1
}

// APIAddress is the host and port of the worker's own API.
func (s Spec) APIAddress() string {
	return net.JoinHostPort(strings.Trim(s.Hostname, "[]"), strconv.Itoa(s.APIPort))
}

// Normalized drops repeats and the fields of the other frontend mode, and sorts
// the filters. Traffic kinds keep their order, which Backend.AI's replies echo.
func (s Spec) Normalized() Spec {
	switch s.FrontendMode {
	case PortMode:
		s.WildcardDomain, s.WildcardTrafficPort = "", 0
	case WildcardMode:
		s.PortRange = PortRange{}
	}
	var kinds []TrafficKind
	for _, kind := range s.AcceptedTraffics {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	s.AcceptedTraffics = kinds
	s.AppFilters = sortedFilters(s.AppFilters)
	return s
}

func sortedFilters(filters []AppFilter) []AppFilter {
	if len(filters) == 0 {
		return nil
	}
	return slices.Compact(slices.SortedFunc(slices.Values(filters), func(a, b AppFilter) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	}))
}

// Diff names, as Backend.AI does, the fields in which other differs. The order
// of a list is no difference.
func (s Spec) Diff(other Spec) []string {
	var names []string
	a, b := reflect.ValueOf(&s).Elem(), reflect.ValueOf(&other).Elem()
	for i := range a.NumField() {
		x, y := a.Field(i), b.Field(i)
		if isList := x.Kind() == reflect.Slice; isList && (!subset(x, y) || !subset(y, x)) || !isList && !x.Equal(y) {
			names = append(names, a.Type().Field(i).Tag.Get("name"))
		}
	}
	return names
}

// subset looks for each item at its own index first, so equal lists take one pass.
func subset(items, of reflect.Value) bool {
	for i := range items.Len() {
		found := false
		for j := 0; j < of.Len() && !found; j++ {
			found = items.Index(i).Equal(of.Index((i + j) % of.Len()))
		}
		if !found {
			return false
		}
	}
	return true
}

func without[T comparable](items, unwanted []T) []T {
	var kept []T
	for _, item := range items {
		if !slices.Contains(unwanted, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Validate returns a [*FieldError] for the first field that Backend.AI could
// not store or use. Fields are named as in its REST body.
func (s Spec) Validate() error {
	return cmp.Or(
		checkHost("hostname", s.Hostname, "edge-1.example.com"),
		checkPort("api_port", s.APIPort),
		checkEnum("protocol", s.Protocol, protocols),
		checkEnum("frontend_mode", s.FrontendMode, frontendModes),
		s.checkFrontend(),
		s.checkTraffics(),
		s.checkFilters(),
		CheckText("traefik_last_used_marker_path", s.TraefikMarkerPath, maxPath),
	)
}

// moreThanAHost leaves IPv6 addresses alone, with or without brackets.
var moreThanAHost = regexp.MustCompile(`^[\w.:+-]+[/@ ]|^\*|^(?:[^:]*|\[.*\]):\d+$`)

// checkHost refuses the usual slips, since Backend.AI pastes a host into URLs as it is.
func checkHost(field, host, example string) error {
	if strings.ContainsAny(host, "/@ *:") && moreThanAHost.MatchString(host) { // the pattern is slow
		return &FieldError{field, Excerpt(host) + " is more than a host name", "leave out any scheme, port, path or star, as in " + example}
	}
	return checkName(field, host, maxHostname)
}

func (s Spec) checkFrontend() error {
	if s.FrontendMode == WildcardMode {
		if s.WildcardDomain == "" {
			return &FieldError{"wildcard_domain", "is missing", "wildcard mode needs a domain such as .apps.example.com"}
		}
		if s.WildcardTrafficPort != 0 {
			if err := checkPort("wildcard_traffic_port", s.WildcardTrafficPort); err != nil {
				return err
			}
		}
		return checkHost("wildcard_domain", s.WildcardDomain, ".apps.example.com")
	}
	r := s.PortRange
	if r.IsZero() {
		return &FieldError{"port_range", "is missing", "port mode needs a first and a last port, such as 10205 and 10300"}
	}
	if err := cmp.Or(checkPort("port_range", r.Start), checkPort("port_range", r.End)); err != nil {
		return err
	}
	if r.Start > r.End {
		return &FieldError{"port_range", fmt.Sprintf("%d-%d is reversed", r.Start, r.End), "put the lower port first"}
	}
	return nil
}

func (s Spec) checkTraffics() error {
	for _, kind := range s.AcceptedTraffics {
		if err := checkEnum("accepted_traffics", kind, trafficKinds); err != nil {
			return err
		}
	}
	return nil
}

func (s Spec) checkFilters() error {
	if len(s.AppFilters) > MaxAppFilters {
		return &FieldError{
			"app_filters",
			fmt.Sprintf("has %d filters", len(s.AppFilters)),
			fmt.Sprintf("keep at most %d", MaxAppFilters),
		}
	}
	for i, filter := range s.AppFilters {
		field := fmt.Sprintf("app_filters[%d]", i)
		err := cmp.Or(
			checkName(field+".key", filter.Key, maxFilterKey),
			CheckText(field+".value", filter.Value, maxFilterValue),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func checkPort(field string, port int) error {
	if port < 1 || port > maxPort {
		return &FieldError{field, fmt.Sprintf("%d is not a port", port), "use 1 to 65535"}
	}
	return nil
}

func checkEnum[E wireEnum](field string, value E, values []E) error {
	if !slices.Contains(values, value) {
		return unknownEnum(field, string(value), values)
	}
	return nil
}
