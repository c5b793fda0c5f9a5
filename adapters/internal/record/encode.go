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

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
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

// CheckKeepalive refuses a keepalive that has no key, or would not last at all.
func CheckKeepalive(r domain.Record) error {
	if r.Keepalive < time.Millisecond {
		return &domain.FieldError{Field: "keepalive-timeout", Problem: r.Keepalive.String() + " is too short", Fix: "use about four keepalives"}
	}
	return checkKeyID(r.InstanceID)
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
func metadata(r domain.Record, group string, now time.Time) (loose.Node, error) {
	r.Spec = r.Spec.Normalized()
	if err := cmp.Or(r.Validate(), checkKeyID(r.InstanceID)); err != nil {
		return loose.Node{}, err
	}
	if _, ok := r.Labels[""]; ok {
		return loose.Node{}, &domain.FieldError{Field: "labels", Problem: "has a label without a name", Fix: "name it"}
	}
	labels := loose.Node{Kind: loose.Dict}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		labels.Items = append(labels.Items, loose.From(r.Labels[name]).Named(name))
	}
	endpoint, extra := specNodes(&r.Spec)
	// Backend.AI makes a target of every record's endpoint, and does not read extra.
	scraped := r.PrometheusAddress
	if r.Stock {
		scraped, extra = "", append(extra, loose.From(scraped).Named("prometheus_address"))
	}
	root := dictOf(
		loose.From(uuidOf(r.InstanceID)).Named("id"),
		loose.From(r.Authority).Named("display_name"),
		loose.From(group).Named("service_group"),
		loose.From(r.Version).Named("version"),
		dictOf(append(endpoint, loose.From(scraped).Named("prometheus_address"))...).Named("endpoint"),
		dictOf(
			timeOf(r.RegisteredAt).Named("registration_time"),
			timeOf(now).Named("last_heartbeat"),
		).Named("health_status"),
		labels.Named("labels"),
		dictOf(extra...).Named("extra"),
	)
	if r.Keepalive > 0 {
		seconds := strconv.FormatFloat(r.Keepalive.Seconds(), 'f', -1, 64)
		root.Items = append(root.Items, loose.Node{Kind: loose.Literal, Text: seconds}.Named(keepaliveField))
	}
	return root, nil
}

var byRank = slices.SortedStableFunc(slices.Values(specwire.Fields), func(a, b specwire.Field) int { return a.Rank - b.Rank })

func specNodes(spec *domain.Spec) (endpoint, extra []loose.Node) {
	for _, field := range byRank {
		switch node := loose.From(field.Write(spec)); {
		case field.OmitNull && node.Kind == loose.Null:
		case field.Endpoint != "":
			endpoint = append(endpoint, node.Named(field.Endpoint))
		default:
			extra = append(extra, node.Named(field.Name))
		}
	}
	return endpoint, extra
}

// uuidOf gives any id a UUID, since Backend.AI's reader raises on anything else.
func uuidOf(id string) string {
	if parsed, err := uuid.Parse(id); err == nil {
		return parsed.String()
	}
	return uuid.NewSHA1(uuid.Nil, []byte(id)).String()
}

func dictOf(items ...loose.Node) loose.Node { return loose.Node{Kind: loose.Dict, Items: items} }

func timeOf(t time.Time) loose.Node {
	micros := max(t.UnixMicro(), 0)
	fraction := strings.TrimRight(fmt.Sprintf("%06d", micros%1e6), "0")
	return loose.Node{Kind: loose.Literal, Text: strconv.FormatInt(micros/1e6, 10) + "." + cmp.Or(fraction, "0")}
}
