package record

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

// reader gives values their types, leniently, and keeps the first fault.
// A missing value reads as zero.
type reader struct {
	err error
}

func (r *reader) fail(field, problem, fix string) {
	if r.err == nil {
		r.err = &domain.FieldError{Field: field, Problem: problem, Fix: fix}
	}
}

func (r *reader) required(field string, v value) value {
	if v.missing() {
		r.fail(field, "is missing", "set it")
	}
	return v
}

func (r *reader) scalar(field string, v value) string {
	if v.isContainer() {
		r.fail(field, "is a list or an object", "write a single value")
	}
	return v.text
}

// text is a copy, so that a decoded record does not keep its source alive.
func (r *reader) text(field string, v value) string { return strings.Clone(r.scalar(field, v)) }

func (r *reader) optionalText(field string, v value) string {
	if v.missing() {
		return ""
	}
	return r.text(field, v)
}

func (r *reader) integer(field string, v value) int {
	if v.missing() {
		return 0
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(r.scalar(field, v)), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		r.fail(field, domain.Excerpt(v.text)+" is not a port", "use 1 to 65535")
		return 0
	}
	return int(number)
}

func (r *reader) boolean(field string, v value) bool {
	if v.missing() {
		return false
	}
	word := strings.TrimSpace(r.scalar(field, v))
	isTrue := strings.EqualFold(word, "true") || word == "1"
	if !isTrue && !strings.EqualFold(word, "false") && word != "0" {
		r.fail(field, domain.Excerpt(word)+" is not a boolean", "use true or false")
	}
	return isTrue
}

// literal parses what is still text: an etcd value, or JSON inside a string.
func (r *reader) literal(field string, v value) value {
	if v.kind != raw && v.kind != text {
		return v
	}
	parsed, err := parse(v.text)
	if err != nil {
		r.fail(field, "cannot be parsed: "+err.Error(), "write JSON in Redis, and a Python literal in etcd")
		return value{}
	}
	return parsed
}

func (r *reader) dict(field string, v value) value {
	if v.missing() {
		return value{}
	}
	if v = r.literal(field, v); v.kind != dict {
		r.fail(field, "is not an object", "write it as names with values")
		return value{}
	}
	return v
}

// list also takes plain text whose items are split by any of separators.
func (r *reader) list(field string, v value, separators string) (items []value) {
	if v.missing() {
		return nil
	}
	if !v.isContainer() && separators != "" && !strings.ContainsAny(v.text, "[(") {
		for item := range strings.FieldsFuncSeq(v.text, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
			items = append(items, value{kind: raw, text: item})
		}
		return items
	}
	if v = r.literal(field, v); v.kind != list {
		r.fail(field, "is not a list", "write it in square brackets")
		return nil
	}
	return v.items
}

// timeIn reads a time of health_status. No record is refused for one: a
// heartbeat only has to change, and a registration time only breaks ties.
func timeIn(health value, name string) time.Time {
	var lenient reader
	return ParseTime(lenient.dict("health_status", health).get(name).text)
}

// ParseTime reads a time since the epoch, or one in ISO 8601. Else it is zero.
func ParseTime(source string) time.Time {
	const beyondSeconds = 1e11 // the year 5138: a larger number is in a finer unit
	if source == "" {
		return time.Time{}
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(source), 64)
	if err != nil {
		t, _ := time.Parse(time.RFC3339Nano, strings.Replace(source, " ", "T", 1))
		return t.UTC().Truncate(time.Microsecond)
	}
	if seconds <= 0 || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return time.Time{}
	}
	for seconds > beyondSeconds {
		seconds /= 1000
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}
