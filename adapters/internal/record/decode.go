package record

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/specwire"
	"github.com/appproxy-discovery/rollcall/domain"
)

// stockPrefix starts the display_name of a stock Backend.AI worker.
const stockPrefix = "appproxy-worker-"

// keepaliveField has the seconds for which a record's keepalive outlasts a renewal.
const keepaliveField = "keepalive"

// claimOf takes anything but a positive number of seconds for no claim, since a
// record of somebody else's may have a field of that name.
func claimOf(seconds string) time.Duration {
	claim, _ := time.ParseDuration(strings.TrimSpace(seconds) + "s")
	return max(claim, 0)
}

// decode reads a ServiceMetadata, as [ports.Content] describes.
func decode(id string, root loose.Node) (domain.Record, error) {
	doc := loose.Exact(root)
	record := domain.Record{InstanceID: strings.Clone(id), Authority: doc.Get("display_name").Text()}
	if err := cmp.Or(doc.Err(), inRecord(domain.ValidateAuthority(record.Authority))); err != nil {
		return domain.Record{InstanceID: record.InstanceID}, err
	}
	record.RegisteredAt = timeIn(*root.Get("health_status"), "registration_time")
	extra := doc.Get("extra").Object()
	if doc.Err() == nil && extra.IsEmpty() {
		if err := misspeltExtra(root); err != nil {
			return record, err
		}
		record.Authority, record.Version = strings.TrimPrefix(record.Authority, stockPrefix), doc.Get("version").Optional().Word()
		return record, &domain.BareRecordError{Authority: record.Authority}
	}
	record.Keepalive = claimOf(root.Get(keepaliveField).Text)
	// A record that is valid as it stands must keep its meaning in every release,
	// so only an invalid one has its keys matched loosely and its text trimmed.
	err := read(&record, doc, extra)
	if err != nil {
		doc = loose.Document(root)
		err = read(&record, doc, doc.Get("extra").Object())
	}
	return record, withExample(err)
}

func read(record *domain.Record, doc, extra loose.Value) error {
	endpoint := doc.Get("endpoint").Required().Object()
	record.Version = doc.Get("version").Optional().Word()
	record.PrometheusAddress = endpoint.Get("prometheus_address").Optional().Word()
	if address := extra.Get("prometheus_address"); record.PrometheusAddress == "" && address.IsText() {
		record.PrometheusAddress = address.Word()
	}
	record.Labels = doc.Get("labels").Texts()
	var spec domain.Spec
	for i := range specwire.Fields {
		if field := &specwire.Fields[i]; field.Endpoint != "" {
			field.Read(endpoint.Get(field.Endpoint), &spec)
		} else {
			field.Read(extra.Get(field.Name), &spec)
		}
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
	for _, f := range specwire.Fields {
		if f.Name == field && f.Endpoint != "" {
			return "endpoint." + f.Endpoint
		}
	}
	return cmp.Or(otherPaths[field], "extra."+field)
}

var otherPaths = map[string]string{
	"id": "id", "version": "version", "labels": "labels", "authority": "display_name", "prometheus_address": "endpoint.prometheus_address",
}
