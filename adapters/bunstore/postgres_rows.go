package bunstore

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// postgresStatements each take their rows as one JSON argument. The table's own
// row type converts them, so no type is named here.
var postgresStatements = func() map[*statement]string {
	spelled := map[*statement]string{}
	for _, s := range statements {
		spelled[s] = s.postgres()
	}
	return spelled
}()

func (s *statement) postgres() string {
	list := func(prefix string, columns []string) string { return prefix + strings.Join(columns, ", "+prefix) }
	given := "json_populate_recordset(NULL::" + s.table + ", $1) given"
	keys, rest := s.columns[:s.keys], s.columns[s.keys:]
	where := " WHERE (" + list("t.", keys) + ") = (" + list("given.", keys) + ")"
	switch s.verb {
	case insert:
		return "INSERT INTO " + s.table + " (" + list("", rest) + ") SELECT " + list("", rest) + " FROM " + given
	case update:
		return "UPDATE " + s.table + " t SET (" + list("", rest) + ") = ROW(" + list("given.", rest) + ") FROM " + given + where
	default:
		return "DELETE FROM " + s.table + " t USING " + given + where
	}
}

// json is the rows as objects of strings, without their NULLs.
func (w write) json() []byte {
	b := append(make([]byte, 0, 48*len(w.rows)*len(w.columns)), '[')
	for _, row := range w.rows {
		b = append(b, '{')
		for i, value := range row {
			if value != nil {
				b = append(append(append(b, '"'), w.columns[i]...), `":"`...)
				b = append(appendValue(b, value, &jsonEscapes), `",`...)
			}
		}
		b = append(b[:len(b)-1], "},"...)
	}
	return append(b[:len(b)-1], ']')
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
