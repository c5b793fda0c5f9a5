package specwire

import (
	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
)

// codec is how one type of field is read, written and described.
type codec struct {
	read func(loose.Value, *spec)
	// Write returns what both encoding/json and [loose.From] take.
	Write func(*spec) any
	// Schema is the members of a JSON Schema object.
	Schema string
	// Required means that read, or the spec's validation, refuses absence.
	Required bool
}

const (
	required, optional = true, false

	portLimits = `"minimum": 1, "maximum": 65535`
)

func bind[T any](at func(*spec) *T, isRequired bool, read func(loose.Value) T, write func(T) any, schema string) codec {
	return codec{func(v loose.Value, s *spec) { *at(s) = read(v) }, func(s *spec) any { return write(*at(s)) }, schema, isRequired}
}

func plain[T any](value T) any { return value }

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func each[T any](write func(T) any) func([]T) any {
	return func(items []T) any {
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = write(item)
		}
		return list
	}
}

func wire[E interface{ Wire() string }](member E) any { return member.Wire() }

func boolean(at func(*spec) *bool) codec {
	return bind(at, optional, loose.Value.Bool, plain, `"type": "boolean"`)
}

func text(at func(*spec) *string) codec {
	return bind(at, required, loose.Value.Word, plain, `"type": "string", "maxLength": 1024`)
}

func optionalText(at func(*spec) *string) codec {
	read := func(v loose.Value) string { return v.Optional().Word() }
	return bind(at, optional, read, orNull, `"type": ["string", "null"], "maxLength": 1024`)
}

func port(at func(*spec) *int) codec {
	return bind(at, required, func(v loose.Value) int { return v.Required().Int() }, plain, `"type": "integer", `+portLimits)
}

func optionalPort(at func(*spec) *int) codec {
	return bind(at, optional, loose.Value.Int, orNull, `"type": ["integer", "null"], `+portLimits)
}

func enum[E interface{ Wire() string }](schema string, parse func(string) (E, error), at func(*spec) *E) codec {
	return bind(at, required, func(v loose.Value) E { return loose.Enum(v, parse) }, wire, `"$ref": "#/components/schemas/`+schema+`"`)
}

func portRange(at func(*spec) *domain.PortRange) codec {
	write := func(r domain.PortRange) any {
		if r.IsZero() {
			return nil
		}
		return []any{r.Start, r.End}
	}
	return bind(at, optional, loose.Value.PortRange, write, `"type": ["array", "null"], "items": {"type": "integer", `+portLimits+`}, "minItems": 2, "maxItems": 2`)
}

func traffics(at func(*spec) *[]domain.TrafficKind) codec {
	read := func(v loose.Value) []domain.TrafficKind { return v.Required().Traffics() }
	return bind(at, required, read, each(wire[domain.TrafficKind]), `"type": "array", "items": {"$ref": "#/components/schemas/TrafficKind"}`)
}

func appFilters(at func(*spec) *[]domain.AppFilter) codec {
	write := each(func(f domain.AppFilter) any { return map[string]any{"key": f.Key, "value": f.Value} })
	return bind(at, optional, loose.Value.AppFilters, write, `"type": "array", "items": {"type": "object", "required": ["key", "value"], `+
		`"properties": {"key": {"type": "string", "maxLength": 96}, "value": {"type": "string", "maxLength": 1024}}}, "maxItems": 256`)
}
