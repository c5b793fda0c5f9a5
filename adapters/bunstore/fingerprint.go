package bunstore

import (
	"bytes"
	"database/sql/driver"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun/schema"
)

// A fingerprint is a workers row and its filter rows as one text, which SQL and Go
// both compute. Comparing it with the saved one finds drift in one statement,
// however odd a row's values are. Each value ends in a bar, except the booleans,
// which come last, as digits.

// stateFormat starts a saved fingerprint. A row of rollcall_workers that an earlier release
// wrote lacks it and so counts as drifted, and its repair fills in the newer columns.
const stateFormat = "2:"

const filtersFingerprintSQL = `string_agg(concat('|', property_name, '=', property_value), '' ORDER BY id)`

var fingerprintValues, fingerprintFlags, rowFingerprintSQL = func() (values, flags []*schema.Field, sql string) {
	var valuesSQL, flagsSQL []string
	for _, column := range columnsOf[workerRow]() {
		switch {
		case column.SkipUpdate() || column.Name == "updated_at": // not ours to repair
		case column.IndirectType.Kind() == reflect.Bool:
			flags, flagsSQL = append(flags, column), append(flagsSQL, "CAST(w."+column.Name+" AS integer)")
		default:
			values, valuesSQL = append(values, column), append(valuesSQL, "w."+column.Name, "'|'")
		}
	}
	return values, flags, "concat(" + strings.Join(append(valuesSQL, flagsSQL...), ", ") + ")"
}()

func (r *workerRow) fingerprint() string {
	text, row := make([]byte, 0, 256), reflect.ValueOf(r).Elem()
	for _, column := range fingerprintValues {
		switch value := column.Value(row); {
		case column.NullZero && value.IsZero():
		case value.Kind() == reflect.String:
			text = append(text, value.String()...)
		case value.CanInt():
			text = strconv.AppendInt(text, value.Int(), 10)
		default: // an id or an array, whose value is text or NULL
			stored, _ := value.Addr().Interface().(driver.Valuer).Value()
			literal, _ := stored.(string)
			text = append(text, literal...)
		}
		text = append(text, '|')
	}
	for _, column := range fingerprintFlags {
		if text = append(text, '0'); column.Value(row).Bool() {
			text[len(text)-1] = '1'
		}
	}
	return string(text)
}

func filtersFingerprint(rows []*filterRow) string {
	slices.SortFunc(rows, func(a, b *filterRow) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	var text strings.Builder
	for _, row := range rows {
		text.WriteString("|" + row.Key + "=" + row.Value)
	}
	return text.String()
}
