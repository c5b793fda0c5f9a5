package record

import (
	"errors"
	"fmt"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// stockPrefix starts the display_name of a stock Backend.AI worker.
const stockPrefix = "appproxy-worker-"

// decode reads a ServiceMetadata, as [ports.Content] describes.
func decode(id string, root value) (domain.Record, error) {
	var r reader
	record := domain.Record{InstanceID: strings.Clone(id), Authority: r.text("display_name", root.get("display_name"))}
	if r.check(domain.ValidateAuthority(record.Authority)); r.err != nil {
		return domain.Record{InstanceID: record.InstanceID}, r.err
	}
	extra := r.dict("extra", root.get("extra"))
	if r.err == nil && len(extra.items) == 0 {
		record.Authority = strings.TrimPrefix(record.Authority, stockPrefix)
		return record, &domain.BareRecordError{Authority: record.Authority}
	}
	endpoint := r.dict("endpoint", r.required("endpoint", root.get("endpoint")))
	record.Version = r.optionalText("version", root.get("version"))
	record.PrometheusAddress = r.optionalText("endpoint.prometheus_address", endpoint.get("prometheus_address"))
	record.Labels = r.labels(root.get("labels"))
	record.Spec = r.spec(endpoint, extra).Normalized()
	record.RegisteredAt = timeIn(root.get("health_status"), "registration_time")
	r.check(record.Validate())
	return record, r.err
}

func (r *reader) spec(endpoint, extra value) domain.Spec {
	spec := domain.Spec{
		Hostname:          r.text("endpoint.address", endpoint.get("address")),
		APIPort:           r.integer("endpoint.port", r.required("endpoint.port", endpoint.get("port"))),
		Protocol:          enum(r, "endpoint.protocol", endpoint.get("protocol"), domain.ParseProtocol),
		FrontendMode:      enum(r, "extra.frontend_mode", extra.get("frontend_mode"), domain.ParseFrontendMode),
		TLSListen:         r.boolean("extra.tls_listen", extra.get("tls_listen")),
		TLSAdvertised:     r.boolean("extra.tls_advertised", extra.get("tls_advertised")),
		AcceptedTraffics:  r.traffics(extra.get("accepted_traffics")),
		FilteredAppsOnly:  r.boolean("extra.filtered_apps_only", extra.get("filtered_apps_only")),
		AppFilters:        r.filters(extra.get("app_filters")),
		TraefikMarkerPath: r.optionalText("extra.traefik_last_used_marker_path", extra.get("traefik_last_used_marker_path")),
	}
	if spec.FrontendMode == domain.WildcardMode {
		spec.WildcardDomain = r.optionalText("extra.wildcard_domain", extra.get("wildcard_domain"))
		spec.WildcardTrafficPort = r.integer("extra.wildcard_traffic_port", extra.get("wildcard_traffic_port"))
	} else {
		spec.PortRange = r.portRange(extra.get("port_range"))
	}
	return spec
}

func (r *reader) portRange(v value) domain.PortRange {
	const field = "extra.port_range"
	if v.missing() {
		return domain.PortRange{}
	}
	ports := r.list(field, v, "-,")
	if len(ports) != 2 {
		r.fail(field, "is not a first and a last port", "write it as [10205, 10300]")
		return domain.PortRange{}
	}
	return domain.PortRange{Start: r.integer(field, ports[0]), End: r.integer(field, ports[1])}
}

func (r *reader) traffics(v value) (kinds []domain.TrafficKind) {
	const field = "extra.accepted_traffics"
	for _, item := range r.list(field, r.required(field, v), ",") {
		kinds = append(kinds, enum(r, field, item, domain.ParseTrafficKind))
	}
	return kinds
}

func (r *reader) filters(v value) (filters []domain.AppFilter) {
	for i, item := range r.list("extra.app_filters", v, "") {
		field := fmt.Sprintf("extra.app_filters[%d]", i)
		filter := r.dict(field, item)
		filters = append(filters, domain.AppFilter{
			Key:   r.text(field+".key", filter.get("key")),
			Value: r.text(field+".value", r.required(field+".value", filter.get("value"))),
		})
	}
	return filters
}

func (r *reader) labels(v value) map[string]string {
	items := r.dict("labels", v).items
	if len(items) == 0 {
		return nil
	}
	labels := make(map[string]string, len(items))
	for _, item := range items {
		labels[strings.Clone(item.name)] = r.text("labels", item)
	}
	return labels
}

func enum[E any](r *reader, field string, v value, parseEnum func(string) (E, error)) E {
	name := r.scalar(field, v)
	if strings.HasPrefix(name, "<") {
		name = r.scalar(field, r.literal(field, v))
	}
	member, err := parseEnum(name)
	r.check(err)
	return member
}

// check takes an error of the domain, and names its field as a record does.
func (r *reader) check(err error) {
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		r.fail(pathOf(fault.Field), fault.Problem, fault.Fix)
	}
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
