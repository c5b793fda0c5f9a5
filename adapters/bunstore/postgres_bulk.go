package bunstore

import (
	"bufio"
	"context"
	"io"
	"reflect"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// copyFrom runs an INSERT of a slice of models as a COPY. With these options, COPY
// reads the SQL literals that Bun writes.
func (t *transaction) copyFrom(ctx context.Context, insert *bun.InsertQuery) error {
	query := t.gen.WithArg(insert).FormatQuery(`COPY ?TableName (?Columns) FROM STDIN (FORMAT csv, QUOTE '''', NULL 'NULL')`)
	model := insert.GetModel().(bun.TableModel)
	reader, writer := io.Pipe()
	defer reader.Close() // which fails the writes below, if the server stops reading
	go func() {          // the server works on one part while we encode the next
		out := bufio.NewWriterSize(writer, maxScript)
		for _, row := range reflect.ValueOf(model.Value()).Elem().Seq2() {
			line := appendValues(t.gen, out.AvailableBuffer(), model.Table(), row.Elem())
			_, _ = out.Write(append(line, '\n')) // Flush has the error
		}
		writer.CloseWithError(out.Flush())
	}()
	return withPgx(t.Conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, reader, query)
		return err
	})
}

// bulkUpdate is Bun's bulk UPDATE without a cast on each value, which costs PostgreSQL more than
// the writes do. A first row, which matches nothing, gives the values the types of their columns.
type bulkUpdate[Model any] []*Model

func (rows bulkUpdate[Model]) AppendQuery(gen schema.QueryGen, b []byte) ([]byte, error) {
	table := tables.Get(reflect.TypeFor[Model]())
	var names, typed, set, keys []string
	for _, column := range table.Fields {
		name := string(column.SQLName)
		names, typed = append(names, name), append(typed, "(NULL::"+table.Name+")."+name)
		if column.IsPK {
			keys = append(keys, "t."+name+" = v."+name)
		} else if !column.SkipUpdate() {
			set = append(set, name+" = v."+name)
		}
	}
	b = append(b, "UPDATE "+table.Name+" t SET "+strings.Join(set, ",")+" FROM (VALUES ("+strings.Join(typed, ",")...)
	for _, row := range rows {
		b = appendValues(gen, append(b, "),("...), table, reflect.ValueOf(row).Elem())
	}
	return append(b, ")) v ("+strings.Join(names, ",")+") WHERE "+strings.Join(keys, " AND ")...), nil
}

// appendValues writes a row's SQL literals, with commas between them.
func appendValues(gen schema.QueryGen, b []byte, table *schema.Table, row reflect.Value) []byte {
	for _, column := range table.Fields {
		b = append(column.AppendValue(gen, b, row), ',')
	}
	return b[:len(b)-1]
}
