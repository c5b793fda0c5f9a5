package bunstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/appproxy-discovery/rollcall/domain"
)

// neededColumns are those of Backend.AI's that we use, under the types that will do.
var neededColumns = []struct{ table, types, columns string }{
	{"workers", "uuid", "id"},
	{"workers", "varchar text", "authority hostname status wildcard_domain traefik_last_used_marker_path"},
	{"workers", "int4 int8", "api_port available_slots occupied_slots nodes wildcard_traffic_port"},
	{"workers", "bool", "tls_listen tls_advertised filtered_apps_only"},
	{"workers", "timestamptz", "created_at updated_at"},
	{"workers", "frontendmode", "frontend_mode"},
	{"workers", "proxyprotocol", "protocol"},
	{"workers", "_int4", "port_range"},
	{"workers", "_appmode", "accepted_traffics"},
	{"worker_app_filters", "uuid", "id worker"},
	{"worker_app_filters", "varchar text", "property_name property_value"},
}

const columnsSQL = `SELECT t.name || '.' || a.attname, (SELECT typname::text FROM pg_type WHERE oid = a.atttypid)
	FROM unnest(ARRAY['workers', 'worker_app_filters']) t (name)
	JOIN pg_attribute a ON a.attrelid = to_regclass(t.name) AND a.attnum > 0 AND NOT a.attisdropped`

func (p *postgres) checkColumns(ctx context.Context) error {
	types, err := fetch(ctx, p.db, scanColumnTypes, columnsSQL)
	if err != nil {
		return err
	}
	return compareColumns(types)
}

// scanColumnTypes reads the answer to columnsSQL.
func scanColumnTypes(rows resultSet) (map[string]string, error) {
	types := map[string]string{}
	for rows.Next() {
		var column, kind string
		if err := rows.Scan(&column, &kind); err != nil {
			return nil, err
		}
		types[column] = kind
	}
	return types, rows.Err()
}

func compareColumns(types map[string]string) error {
	for _, needed := range neededColumns {
		accepted := strings.Fields(needed.types)
		for name := range strings.FieldsSeq(needed.columns) {
			column, problem := needed.table+"."+name, "is missing"
			if slices.Contains(accepted, types[column]) {
				continue
			}
			if types[column] != "" {
				problem = fmt.Sprintf("has type %s, not %s", types[column], accepted[0])
			}
			return unfitError(fmt.Sprintf("column %s %s: use a rollcall that knows this version of Backend.AI's tables", column, problem))
		}
	}
	return nil
}

func (p *postgres) protocols(ctx context.Context) ([]domain.Protocol, error) {
	var protocols []domain.Protocol
	err := p.db.NewRaw(`SELECT enumlabel FROM pg_enum JOIN pg_attribute ON atttypid = enumtypid
		WHERE attrelid = to_regclass('workers') AND attname = 'protocol' ORDER BY enumsortorder`).Scan(ctx, &protocols)
	return protocols, err
}
