package bunstore

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// timeLayout is Bun's. In UTC it sorts as text, which SQLite relies on.
const timeLayout = "2006-01-02 15:04:05.999999-07:00"

// moment reads a time from either database. NULL is the zero time, and so is
// anything else that is no date, such as PostgreSQL's infinity.
type moment struct{ time.Time }

func (m *moment) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		m.Time = time.Time{}
	case time.Time:
		m.Time = value.UTC()
	case string:
		parsed, _ := time.Parse(timeLayout, strings.Replace(value, "T", " ", 1))
		m.Time = parsed.UTC()
	default:
		return fmt.Errorf("read a time from %T", value)
	}
	return nil
}

// bound returns t as a limit on stored times: in whole microseconds, rounded
// up, and within the years that both databases can compare.
func bound(t time.Time) time.Time {
	last := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	switch {
	case t.Before(time.Time{}):
		return time.Time{}
	case t.After(last):
		return last
	}
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond)
}

// orNull is for columns in which NULL stands for the zero value.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func timeOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t
}

// storable reports whether a text column can hold text. Other text matches no
// row, and never reaches the database.
func storable(text string) bool {
	return strings.IndexByte(text, 0) < 0 && utf8.ValidString(text)
}

func storableOnly[T ~string](texts []T) []string {
	kept := make([]string, 0, len(texts))
	for _, text := range texts {
		if storable(string(text)) {
			kept = append(kept, string(text))
		}
	}
	return kept
}

// decodeList reads a JSON aggregate, which is NULL or empty over no rows.
func decodeList[T any](text []byte) ([]T, error) {
	if len(text) <= len("[]") {
		return nil, nil
	}
	var list []T
	err := json.Unmarshal(text, &list)
	return list, err
}
