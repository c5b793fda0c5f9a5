package bunstore

import (
	"context"

	"github.com/google/uuid"
	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Backend.AI has no index on circuits.worker, so each of these statements reads all circuits.

const (
	strandedSQL = `c.frontend_mode::text <> r.frontend_mode OR c.port NOT BETWEEN r.port_start AND r.port_end
		OR c.subdomain IS NOT NULL AND c.created_at < r.former_domain_until AND c.created_at >= coalesce(r.former_domain_from, '-infinity')`
	// An inference app's sessions are only in its routes, whose kernel addresses stay in the database.
	sessionIDsSQL = `(SELECT json_agg(id ORDER BY id) FROM (SELECT unnest(session_ids)::text
		UNION SELECT jsonb_path_query(route_info::jsonb, '$[*].session_id') #>> '{}') s (id) WHERE id IS NOT NULL)`
)

// CountApps implements [ports.AppReader].
func (s *Store) CountApps(ctx context.Context, authorities []string) (map[string]domain.AppCount, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) (map[string]domain.AppCount, error) {
		var rows []struct {
			Authority string
			domain.AppCount
		}
		err := s.selectCircuits(ctx, authorities).
			ColumnExpr("r.authority, count(*) AS open, count(*) FILTER (WHERE "+strandedSQL+") AS stranded").Group("r.authority").Scan(ctx, &rows)
		counts := make(map[string]domain.AppCount, len(rows))
		for _, row := range rows {
			counts[row.Authority] = row.AppCount
		}
		return counts, err
	})
}

// Apps implements [ports.AppReader].
func (s *Store) Apps(ctx context.Context, authorities []string, after uuid.UUID, limit int) (map[string][]domain.App, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) (map[string][]domain.App, error) {
		var rows []struct {
			Authority string
			MadeAt    moment
			Sessions  []string
			domain.App
		}
		numbered := s.selectCircuits(ctx, authorities).Where("c.id > ?", after).
			ColumnExpr("w.authority, c.id, row_number() OVER (PARTITION BY c.worker ORDER BY c.id) AS place").
			ColumnExpr("coalesce(" + strandedSQL + ", false) AS stranded")
		err := s.reader(ctx).NewSelect().TableExpr("(?) numbered JOIN circuits USING (id)", numbered).Where("place <= ?", limit).Order("id").
			ColumnExpr("authority, id, nullif(app, '') AS name, app_mode AS kind, port, subdomain, user_id, endpoint_id, stranded, created_at AS made_at").
			ColumnExpr(sessionIDsSQL+" AS sessions").Scan(ctx, &rows)
		apps := map[string][]domain.App{}
		for _, row := range rows {
			row.CreatedAt, row.SessionIDs = row.MadeAt.at, row.Sessions
			apps[row.Authority] = append(apps[row.Authority], row.App)
		}
		return apps, err
	})
}

func (s *Store) selectCircuits(ctx context.Context, authorities []string) *bun.SelectQuery {
	q := s.reader(ctx).NewSelect().TableExpr("circuits c").Join("JOIN workers w ON w.id = c.worker").Join("JOIN rollcall_workers r ON r.authority = w.authority")
	whereAnyOf(q, "w.authority", authorities)
	return q
}
