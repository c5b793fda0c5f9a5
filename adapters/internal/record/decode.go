package record

import (
	"cmp"
	"errors"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
)

// stockPrefix starts the display_name of a stock Backend.AI worker.
const stockPrefix = "appproxy-worker-"

// decode reads a ServiceMetadata, as [ports.Content] describes.
func decode(id string, root loose.Node) (domain.Record, error) {
	doc := loose.Exact(root)
	record := domain.Record{InstanceID: strings.Clone(id), Authority: doc.Get("display_name").Text()}
	if err := cmp.Or(doc.Err(), inRecord(domain.ValidateAuthority(record.Authority))); err != nil {
		return domain.Record{InstanceID: record.InstanceID}, err
	}
	extra := doc.Get("extra").Object()
	if doc.Err() == nil && extra.IsEmpty() {
		record.Authority = strings.TrimPrefix(record.Authority, stockPrefix)
		return record, &domain.BareRecordError{Authority: record.Authority}
	}
	record.RegisteredAt = timeIn(*root.Get("health_status"), "registration_time")
	// A record that is valid as it stands must keep its meaning in every release,
	// so only an invalid one has its keys matched loosely and its text trimmed.
	err := read(&record, doc, extra)
	if err != nil {
		doc = loose.Document(root)
		err = read(&record, doc, doc.Get("extra").Object())
	}
	return record, err
}

func read(record *domain.Record, doc, extra loose.Value) error {
	endpoint := doc.Get("endpoint").Required().Object()
	record.Version = doc.Get("version").Optional().Word()
	record.PrometheusAddress = endpoint.Get("prometheus_address").Optional().Word()
	record.Labels = doc.Get("labels").Texts()
	spec := domain.Spec{
		Hostname:          endpoint.Get("address").Word(),
		APIPort:           endpoint.Get("port").Required().Int(),
		Protocol:          loose.Enum(endpoint.Get("protocol"), domain.ParseProtocol),
		FrontendMode:      loose.Enum(extra.Get("frontend_mode"), domain.ParseFrontendMode),
		TLSListen:         extra.Get("tls_listen").Bool(),
		TLSAdvertised:     extra.Get("tls_advertised").Bool(),
		AcceptedTraffics:  extra.Get("accepted_traffics").Required().Traffics(),
		FilteredAppsOnly:  extra.Get("filtered_apps_only").Bool(),
		AppFilters:        extra.Get("app_filters").AppFilters(),
		TraefikMarkerPath: extra.Get("traefik_last_used_marker_path").Optional().Word(),
	}
	if spec.FrontendMode == domain.WildcardMode {
		spec.WildcardDomain = extra.Get("wildcard_domain").Optional().Word()
		spec.WildcardTrafficPort = extra.Get("wildcard_traffic_port").Int()
	} else {
		spec.PortRange = extra.Get("port_range").PortRange()
	}
	record.Spec = spec.Normalized()
	if fault, ok := errors.AsType[*domain.FieldError](doc.Err()); ok {
		// A record's faults name a list as a whole, unless its items are objects.
		if list, _, _ := strings.Cut(fault.Field, "["); list != "extra.app_filters" {
			fault.Field = list
		}
		return fault
	}
	return inRecord(record.Validate())
}

// inRecord renames the field of a validation error to its path in a record.
func inRecord(err error) error {
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		fault.Field = pathOf(fault.Field)
	}
	return err
}

func pathOf(field string) string {
	switch field {
	case "id", "version", "labels":
		return field
	case "authority":
		return "display_name"
	case "hostname":
		return "endpoint.address"
	case "api_port":
		return "endpoint.port"
	case "protocol", "prometheus_address":
		return "endpoint." + field
	}
	return "extra." + field
}
