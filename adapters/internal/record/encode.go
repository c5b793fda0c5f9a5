package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Field is one field of a hash, or one leaf of a tree by its path.
type Field struct {
	Name, Value string
}

// Group checks a service group's name. The empty one stands for the default.
func Group(name string) (string, error) {
	if strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r == ' ' || !unicode.IsPrint(r) }) {
		return "", &domain.FieldError{
			Field:   "service-group",
			Problem: domain.Excerpt(name) + " holds a slash, a space or a control character",
			Fix:     "use a name such as " + domain.DefaultServiceGroup,
		}
	}
	return cmp.Or(name, domain.DefaultServiceGroup), nil
}

// CheckTTL refuses a TTL that would keep a record for ever, or not at all.
func CheckTTL(ttl time.Duration) error {
	if ttl < time.Millisecond {
		return &domain.FieldError{Field: "ttl", Problem: ttl.String() + " is too short", Fix: "use about three heartbeats"}
	}
	return nil
}

// CheckGoodbye refuses a goodbye whose text could not be stored.
func CheckGoodbye(goodbye domain.Goodbye) error {
	return cmp.Or(domain.ValidateAuthority(goodbye.Authority), checkKeyID(goodbye.InstanceID))
}

func checkKeyID(id string) error {
	if strings.Contains(id, "/") {
		return &domain.FieldError{Field: "id", Problem: domain.Excerpt(id) + " holds a slash", Fix: "use a UUID"}
	}
	return domain.ValidateInstanceID(id)
}

func checkSize(fields []Field) error {
	size := 0
	for _, field := range fields {
		size += len(field.Name) + len(field.Value)
	}
	if size > domain.MaxRecordBytes {
		return errTooLarge()
	}
	return nil
}

func errTooLarge() error {
	return &domain.FieldError{
		Field:   "record",
		Problem: fmt.Sprintf("is larger than %d KiB", domain.MaxRecordBytes>>10),
		Fix:     "use fewer or shorter labels and app filters",
	}
}

// metadata lays a record out as a ServiceMetadata.
func metadata(r domain.Record, group string, now time.Time) (value, error) {
	r.Spec = r.Spec.Normalized()
	if err := cmp.Or(r.Validate(), checkKeyID(r.InstanceID)); err != nil {
		return value{}, err
	}
	if _, ok := r.Labels[""]; ok {
		return value{}, &domain.FieldError{Field: "labels", Problem: "has a label without a name", Fix: "name it"}
	}
	labels := value{kind: dict}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		labels.items = append(labels.items, textOf(r.Labels[name]).named(name))
	}
	return dictOf(
		textOf(uuidOf(r.InstanceID)).named("id"),
		textOf(r.Authority).named("display_name"),
		textOf(group).named("service_group"),
		textOf(r.Version).named("version"),
		dictOf(
			textOf(r.Spec.Hostname).named("address"),
			portOf(r.Spec.APIPort).named("port"),
			textOf(r.Spec.Protocol.Wire()).named("protocol"),
			textOf(r.PrometheusAddress).named("prometheus_address"),
		).named("endpoint"),
		dictOf(
			timeOf(r.RegisteredAt).named("registration_time"),
			timeOf(now).named("last_heartbeat"),
		).named("health_status"),
		labels.named("labels"),
		extraOf(r.Spec).named("extra"),
	), nil
}

func extraOf(s domain.Spec) value {
	var ports, wildcard value
	if s.FrontendMode == domain.PortMode {
		ports = value{kind: list, items: []value{portOf(s.PortRange.Start), portOf(s.PortRange.End)}}
	} else {
		wildcard = textOf(s.WildcardDomain)
	}
	traffics, filters := value{kind: list}, value{kind: list}
	for _, traffic := range s.AcceptedTraffics {
		traffics.items = append(traffics.items, textOf(traffic.Wire()))
	}
	for _, filter := range s.AppFilters {
		filters.items = append(filters.items, dictOf(textOf(filter.Key).named("key"), textOf(filter.Value).named("value")))
	}
	extra := dictOf(
		textOf(s.FrontendMode.Wire()).named("frontend_mode"),
		boolOf(s.TLSListen).named("tls_listen"),
		boolOf(s.TLSAdvertised).named("tls_advertised"),
		ports.named("port_range"),
		wildcard.named("wildcard_domain"),
		portOf(s.WildcardTrafficPort).named("wildcard_traffic_port"),
		traffics.named("accepted_traffics"),
		boolOf(s.FilteredAppsOnly).named("filtered_apps_only"),
		filters.named("app_filters"),
	)
	if s.TraefikMarkerPath != "" {
		extra.items = append(extra.items, textOf(s.TraefikMarkerPath).named("traefik_last_used_marker_path"))
	}
	return extra
}

// uuidOf gives any id a UUID, since Backend.AI's reader raises on anything else.
func uuidOf(id string) string {
	if parsed, err := uuid.Parse(id); err == nil {
		return parsed.String()
	}
	return uuid.NewSHA1(uuid.Nil, []byte(id)).String()
}

func dictOf(items ...value) value { return value{kind: dict, items: items} }
func textOf(s string) value       { return value{kind: text, text: s} }
func boolOf(b bool) value         { return value{kind: word, text: strconv.FormatBool(b)} }

func portOf(port int) value {
	if port == 0 {
		return value{}
	}
	return value{kind: word, text: strconv.Itoa(port)}
}

func timeOf(t time.Time) value {
	micros := max(t.UnixMicro(), 0)
	fraction := strings.TrimRight(fmt.Sprintf("%06d", micros%1e6), "0")
	return value{kind: word, text: strconv.FormatInt(micros/1e6, 10) + "." + cmp.Or(fraction, "0")}
}
