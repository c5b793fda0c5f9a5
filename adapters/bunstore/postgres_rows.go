package bunstore

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// postgresStatements take their rows as JSON, which the table's own row type
// converts. None joins the table to those rows: a join planned while the table
// was empty would go on reading all of it.
var postgresStatements = func() map[*statement]string {
	spelled := map[*statement]string{}
	for _, s := range statements {
		spelled[s] = s.postgres()
	}
	return spelled
}()

func (s *statement) postgres() string {
	keys, rest := strings.Join(s.columns[:s.keys], ", "), strings.Join(s.columns[s.keys:], ", ")
	switch s.verb {
	case insert:
		return fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM json_populate_recordset(NULL::%[1]s, $1)", s.table, rest)
	case update:
		return fmt.Sprintf(`UPDATE %[1]s t SET (%[2]s) = (SELECT %[2]s FROM jsonb_populate_record(NULL::%[1]s, $1::jsonb -> t.%[3]s::text))
			WHERE %[3]s = ANY ($2)`, s.table, rest, keys)
	default: // IS TRUE keeps the IN from becoming a join
		return fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s = ANY ($2)
			AND ((%[3]s) IN (SELECT %[3]s FROM json_populate_recordset(NULL::%[1]s, $1))) IS TRUE`, s.table, s.columns[0], keys)
	}
}

// arguments are the rows and, unless they are new, the first key of each.
func (w write) arguments() []any {
	if w.verb == insert {
		return []any{w.json()}
	}
	keys := make([]string, len(w.rows))
	for i, row := range w.rows {
		keys[i] = row[0].(string)
	}
	return []any{w.json(), keys}
}

// json has an object of strings for each row, without its NULLs. The rows of an
// update are named by their key, and others are a list.
func (w write) json() []byte {
	brackets := "[]"
	if w.verb == update {
		brackets = "{}"
	}
	b := append(make([]byte, 0, 48*len(w.rows)*len(w.columns)), brackets[0])
	for _, row := range w.rows {
		if w.verb == update {
			b = append(appendValue(append(b, '"'), row[0], &jsonEscapes), `":`...)
		}
		b = append(b, '{')
		for i, value := range row {
			if value != nil {
				b = append(append(append(b, '"'), w.columns[i]...), `":"`...)
				b = append(appendValue(b, value, &jsonEscapes), `",`...)
			}
		}
		b = append(b[:len(b)-1], "},"...)
	}
	return append(b[:len(b)-1], brackets[1])
}

// copyReader encodes rows for COPY as they are asked for, so that the server
// works on one part while we encode the next.
type copyReader struct {
	rows    [][]any
	pending []byte
}

func (r *copyReader) Read(p []byte) (int, error) {
	for ; len(r.rows) > 0 && len(r.pending) < len(p); r.rows = r.rows[1:] {
		for _, value := range r.rows[0] {
			if value == nil {
				r.pending = append(r.pending, "\\N\t"...)
			} else {
				r.pending = append(appendValue(r.pending, value, &copyEscapes), '\t')
			}
		}
		r.pending[len(r.pending)-1] = '\n'
	}
	if len(r.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.pending)
	r.pending = append(r.pending[:0], r.pending[n:]...)
	return n, nil
}

// escapes has an entry for each byte that cannot stand for itself.
type escapes [256]string

var (
	copyEscapes = escapes{'\\': `\\`, '\t': `\t`, '\n': `\n`, '\r': `\r`}
	jsonEscapes = func() escapes {
		e := escapes{'\\': `\\`, '"': `\"`}
		for control := range ' ' {
			e[control] = fmt.Sprintf(`\u%04x`, control)
		}
		return e
	}()
)

// appendValue writes a value as PostgreSQL reads it from text.
func appendValue(b []byte, value any, e *escapes) []byte {
	switch value := value.(type) {
	case string:
		start := 0
		for i := range len(value) {
			if escape := e[value[i]]; escape != "" {
				b, start = append(append(b, value[start:i]...), escape...), i+1
			}
		}
		return append(b, value[start:]...)
	case int:
		return strconv.AppendInt(b, int64(value), 10)
	case int64:
		return strconv.AppendInt(b, value, 10)
	case bool:
		return strconv.AppendBool(b, value)
	case time.Time:
		return value.UTC().Truncate(time.Microsecond).AppendFormat(b, time.RFC3339Nano)
	default:
		panic(fmt.Sprintf("bunstore: a row holds a %T", value))
	}
}
