package loose

import (
	"errors"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Enum reads a word, or Python's <AppMode.INFERENCE: 'inference'>, with one of the
// domain's parsers.
func Enum[E any](v Value, parse func(string) (E, error)) E {
	word := v.trimmed()
	if strings.HasPrefix(word, "<") {
		if member, _ := Parse(word); member.Kind == String {
			word = member.Text
		}
	}
	value, err := parse(word)
	if fault, ok := errors.AsType[*domain.FieldError](err); ok {
		v.Refuse(fault.Problem, fault.Fix)
	}
	return value
}

// PortRange reads [first, last], "first-last" or "first,last".
func (v Value) PortRange() domain.PortRange {
	switch ends := v.split(make([]Value, 0, usualItems), "-,"); len(ends) {
	case 0:
	case 2:
		return domain.PortRange{Start: ends[0].Int(), End: ends[1].Int()}
	default:
		v.Refuse("is not a pair of ports", "write it as [10205, 10300]")
	}
	return domain.PortRange{}
}

// Traffics reads a list, or words with commas between them.
func (v Value) Traffics() (kinds []domain.TrafficKind) {
	for _, item := range v.split(make([]Value, 0, usualItems), ",") {
		kinds = append(kinds, Enum(item, domain.ParseTrafficKind))
	}
	return kinds
}

func (v Value) AppFilters() (filters []domain.AppFilter) {
	for _, item := range v.List() {
		item = item.Object()
		filters = append(filters, domain.AppFilter{Key: item.Get("key").Word(), Value: item.Get("value").Required().Text()})
	}
	return filters
}
