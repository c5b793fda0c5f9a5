package bunstore

import (
	"bufio"
	"context"
	"io"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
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
			line := out.AvailableBuffer()
			for _, column := range model.Table().Fields {
				line = append(column.AppendValue(t.gen, line, row.Elem()), ',')
			}
			_, _ = out.Write(append(line[:len(line)-1], '\n')) // Flush has the error
		}
		writer.CloseWithError(out.Flush())
	}()
	return withPgx(t.Conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, reader, query)
		return err
	})
}
