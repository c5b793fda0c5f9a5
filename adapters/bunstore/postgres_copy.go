package bunstore

import (
	"context"
	"io"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// copyFrom inserts a slice of models. With these options COPY reads the SQL
// literals that Bun writes.
func (p *postgres) copyFrom(ctx context.Context, conn bun.Conn, model bun.TableModel) error {
	table := model.Table()
	query := conn.NewRaw(`COPY ? (?) FROM STDIN (FORMAT csv, QUOTE '''', NULL 'NULL')`, table.SQLName, bun.List(columnNames(table))).String()
	rows := &copyReader{gen: p.write.QueryGen(), columns: table.Fields, rows: reflect.ValueOf(model.Value()).Elem()}
	return withPgx(conn, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(ctx, rows, query)
		return err
	})
}

func columnNames(table *schema.Table) (names []bun.Safe) {
	for _, column := range table.Fields {
		names = append(names, column.SQLName)
	}
	return names
}

// copyReader encodes rows as they are asked for, so that the server works on one
// part while we encode the next.
type copyReader struct {
	gen     schema.QueryGen
	columns []*schema.Field
	rows    reflect.Value
	next    int
	pending []byte
}

func (r *copyReader) Read(p []byte) (int, error) {
	for ; r.next < r.rows.Len() && len(r.pending) < len(p); r.next++ {
		for _, column := range r.columns {
			r.pending = append(column.AppendValue(r.gen, r.pending, r.rows.Index(r.next).Elem()), ',')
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
