package bunstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqltype"
	"github.com/uptrace/bun/schema"

	"github.com/appproxy-discovery/rollcall/domain"
)

// columnTypesSQL returns a JSON object with the type of each of Backend.AI's columns.
const columnTypesSQL = `SELECT json_object_agg(t.name || '.' || a.attname, (SELECT typname FROM pg_type WHERE oid = a.atttypid)) AS column_types
	FROM unnest(ARRAY['workers', 'worker_app_filters']) t (name)
	JOIN pg_attribute a ON a.attrelid = to_regclass(t.name) AND a.attnum > 0 AND NOT a.attisdropped`

type columnTypes struct{ ColumnTypes map[string]string }

// acceptedTypes are those that will do for a field with no type in its tag.
var acceptedTypes = map[string][]string{sqltype.VarChar: {"varchar", "text"}, sqltype.BigInt: {"int4", "int8"}, sqltype.Boolean: {"bool"}}

func (p *postgres) checkColumns(ctx context.Context) error {
	var found columnTypes
	if err := p.lead.NewRaw(columnTypesSQL).Scan(ctx, &found); err != nil {
		return err
	}
	return found.check()
}

// check compares the columns with the models.
func (c columnTypes) check() error {
	return cmp.Or(c.checkTable("workers", columnsOf[workerRow]()), c.checkTable("worker_app_filters", columnsOf[filterRow]()))
}

func (c columnTypes) checkTable(table string, fields []*schema.Field) error {
	for _, field := range fields {
		column, accepted := table+"."+field.Name, acceptedTypes[field.UserSQLType]
		if accepted == nil {
			accepted = []string{field.UserSQLType}
		}
		found, problem := c.ColumnTypes[column], "is missing"
		if slices.Contains(accepted, found) {
			continue
		}
		if found != "" {
			problem = fmt.Sprintf("has type %s, not %s", found, accepted[0])
		}
		return unfitError(fmt.Sprintf("column %s %s: use a rollcall that knows this version of Backend.AI's tables", column, problem))
	}
	return nil
}

func (*postgres) protocols(ctx context.Context, db bun.IDB) (protocols []domain.Protocol, err error) {
	err = db.NewRaw(`SELECT enumlabel FROM pg_enum JOIN pg_attribute ON atttypid = enumtypid
		WHERE attrelid = to_regclass('workers') AND attname = 'protocol' ORDER BY enumsortorder`).Scan(ctx, &protocols)
	return protocols, err
}
