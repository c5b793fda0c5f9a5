package engine

import (
	"io"

	"github.com/99designs/gqlgen/graphql"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/model"
)

// rowsPerValue of them are written in the time that gqlgen takes for one value.
const rowsPerValue = 8

// rows writes a list of small, flat objects straight into the answer. A page can have a
// million of them, and gqlgen would start a goroutine and keep an object for each.
type rows struct {
	length   int
	selected []graphql.CollectedField
	// columns has one for each selected field.
	columns []column
	yield   func()
}

// column is one field of every row.
type column struct {
	write func(row int, w io.Writer)
	bytes func(row int) int
}

func textColumn(text func(row int) string) column {
	return column{
		write: func(row int, w io.Writer) { graphql.MarshalString(text(row)).MarshalGQL(w) },
		bytes: func(row int) int { return quotedBytes(text(row)) },
	}
}

func scalarColumn(value func(row int) graphql.Marshaler) column {
	return column{write: func(row int, w io.Writer) { value(row).MarshalGQL(w) }, bytes: func(int) int { return scalarBytes }}
}

// columnsOf returns nil for a result of any other type.
func columnsOf(result any) (typeName string, _ map[string]column) {
	switch list := result.(type) {
	case []domain.AppFilter:
		return "AppFilter", map[string]column{
			"key": textColumn(func(i int) string { return list[i].Key }), "value": textColumn(func(i int) string { return list[i].Value }),
		}
	case []model.WorkerLabel:
		return "WorkerLabel", map[string]column{
			"key": textColumn(func(i int) string { return list[i].Key }), "value": textColumn(func(i int) string { return list[i].Value }),
		}
	case []domain.Period:
		return "WorkerStatusPeriod", map[string]column{
			"status": textColumn(func(i int) string { return string(list[i].Status) }),
			"reason": scalarColumn(func(i int) graphql.Marshaler { return model.MarshalStatusChangeReason(list[i].Reason) }),
			"from":   scalarColumn(func(i int) graphql.Marshaler { return model.MarshalDateTime(list[i].From) }),
			"to":     scalarColumn(func(i int) graphql.Marshaler { return model.MarshalDateTime(list[i].To) }),
		}
	}
	return "", nil
}

// rowsOf returns nil for what is left to gqlgen.
func rowsOf(result any, selected []graphql.CollectedField, yield func()) *rows {
	length := lengthOf(result)
	if length == 0 {
		return nil
	}
	typeName, columns := columnsOf(result)
	if columns == nil {
		return nil
	}
	columns["__typename"] = textColumn(func(int) string { return typeName })
	r := &rows{length: length, selected: selected, yield: yield}
	for _, field := range selected {
		column, known := columns[field.Name]
		if !known {
			return nil
		}
		r.columns = append(r.columns, column)
	}
	return r
}

func (r *rows) valueBytes() (size int) {
	for row := range r.length {
		for _, column := range r.columns {
			size += column.bytes(row)
		}
	}
	return size
}

func (r *rows) MarshalGQL(w io.Writer) {
	write := func(text string) { _, _ = io.WriteString(w, text) } // w is a buffer
	r.yield()
	write("[")
	for row := range r.length {
		if row > 0 {
			write(",")
		}
		write("{")
		for i, column := range r.columns {
			if i > 0 {
				write(",")
			}
			graphql.MarshalString(r.selected[i].Alias).MarshalGQL(w)
			write(":")
			column.write(row, w)
		}
		write("}")
	}
	write("]")
}
