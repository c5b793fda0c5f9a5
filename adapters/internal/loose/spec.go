package loose

import (
	"errors"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Enum reads a word with one of the domain's parsers.
func Enum[E any](v Value, parse func(string) (E, error)) E {
	value, err := parse(v.Word())
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		v.Refuse(fault.Problem, fault.Fix)
	}
	return value
}

// PortRange reads [first, last] or "first-last".
func (v Value) PortRange() domain.PortRange {
	ends := v.List()
	if v.IsText() {
		ends = v.split("-")
	}
	switch len(ends) {
	case 0:
	case 2:
		return domain.PortRange{Start: ends[0].Int(), End: ends[1].Int()}
	default:
		v.Refuse("is not a pair of ports", "write it as [10205, 10300]")
	}
	return domain.PortRange{}
}

// Traffics reads a list, or words with commas between them.
func (v Value) Traffics() []domain.TrafficKind {
	items := v.List()
	if v.IsText() {
		items = v.split(",")
	}
	var kinds []domain.TrafficKind
	for _, item := range items {
		kinds = append(kinds, Enum(item, domain.ParseTrafficKind))
	}
	return kinds
}

func (v Value) AppFilters() []domain.AppFilter {
	var filters []domain.AppFilter
	for _, item := range v.List() {
		filters = append(filters, domain.AppFilter{Key: item.Get("key").Word(), Value: item.Get("value").Required().Text()})
	}
	return filters
}

func (v Value) split(separator string) []Value {
	if v.Word() == "" {
		return nil
	}
	var parts []Value
	for part := range strings.SplitSeq(v.Word(), separator) {
		parts = append(parts, Value{v.path, part, v.fault})
	}
	return parts
}
