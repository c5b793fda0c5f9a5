package bunstore

import (
	"database/sql/driver"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// moment is a time whose zero value is NULL. Anything that is no date, such as
// PostgreSQL's infinity in somebody else's row, reads as zero too.
type moment struct{ at time.Time }

func (m moment) Value() (driver.Value, error) {
	if m.at.IsZero() {
		return nil, nil
	}
	return m.at, nil
}

func (m *moment) Scan(value any) error {
	at, _ := value.(time.Time)
	if text, ok := value.(string); ok {
		at, _ = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	}
	m.at = at.UTC()
	return nil
}

func (m *moment) UnmarshalText(text []byte) error { return m.Scan(string(text)) }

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

// checkText names the first column whose text is not storable.
func checkText[Model any](rows []*Model) error {
	for _, row := range rows {
		for _, column := range columnsOf[Model]() {
			if value := column.Value(reflect.ValueOf(row).Elem()); value.Kind() == reflect.String && !storable(value.String()) {
				return domain.CheckText(column.Name, value.String(), value.Len())
			}
		}
	}
	return nil
}

func whereAnyOf[T ~string](q *bun.SelectQuery, column string, wanted []T) {
	if values := storableOnly(wanted); len(values) > 0 {
		q.Where(column+" IN (?)", bun.List(values))
	} else if len(wanted) > 0 {
		q.Where("false")
	}
}

// whereAnyKindOf is whereAnyOf, where [domain.Unknown] matches every value that is not known.
func whereAnyKindOf[T ~string](q *bun.SelectQuery, column string, wanted, known []T) {
	if slices.Contains(wanted, domain.Unknown) {
		q.Where(column+" IN (?) OR "+column+" NOT IN (?)", bun.List(storableOnly(wanted)), bun.List(known))
	} else {
		whereAnyOf(q, column, wanted)
	}
}

// paged asks for one row more than the limit, by which cut knows of more.
func paged(q *bun.SelectQuery, offset, limit int) *bun.SelectQuery {
	return q.Offset(int64(max(offset, 0))).Limit(int64(min(max(limit, 0), math.MaxInt32)) + 1)
}

func cut[T any](items []T, limit int) (page []T, more bool) {
	if limit = max(limit, 0); len(items) > limit {
		return items[:limit], true
	}
	return items, false
}

// otherBit stands for every value that has no bit of its own.
const otherBit = 1

// The bits are stored, so the order of these lists is fixed.

func sourceBits(sources ...domain.Source) int {
	return bitsOf(sources, domain.SourceRedis, domain.SourceEtcd, domain.SourceDirect)
}

func trafficBits(kinds ...domain.TrafficKind) int {
	return bitsOf(kinds, domain.Interactive, domain.Inference)
}

func bitsOf[T comparable](values []T, known ...T) (bits int) {
	for _, value := range values {
		bits |= otherBit << (slices.Index(known, value) + 1)
	}
	return bits
}
