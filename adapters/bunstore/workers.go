package bunstore

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

const occupiedSlotsSQL = "coalesce(w.occupied_slots, 0)"

// Workers implements [ports.Reader].
func (s *Store) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	var page domain.WorkerPage
	err := s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) error {
		board, err := readBoard(ctx, tx)
		if err != nil {
			return err
		}
		page.Cursor = board.Span.Head
		if query.WithCount {
			if err := s.matching(tx, query.Filter).ColumnExpr("count(*)").Scan(ctx, &page.Count); err != nil {
				return err
			}
		}
		page.Workers, err = s.readWorkers(ctx, tx, query)
		return err
	})
	if err != nil {
		return domain.WorkerPage{}, err
	}
	page.Workers, page.More = cut(page.Workers, query.Limit)
	if query.FromEnd {
		slices.Reverse(page.Workers)
	}
	return page, nil
}

// paged asks for one row more than the limit, by which cut knows of more.
func paged(q *bun.SelectQuery, offset, limit int) *bun.SelectQuery {
	return q.Offset(int64(max(offset, 0))).Limit(int64(min(max(limit, 0), math.MaxInt32)) + 1)
}

func cut[T any](items []T, limit int) (page []T, more bool) {
	if limit = max(limit, 0); len(items) > limit {
		return items[:limit], true
	}
	return items, false
}

func (s *Store) readWorkers(ctx context.Context, tx bun.Tx, query domain.WorkerQuery) ([]domain.Worker, error) {
	order := totalOrder(query.Order)
	if len(order) == 1 && len(query.Filter.IDs)+len(query.Filter.Authorities) == 0 {
		if err := s.preferIndexes(ctx, tx); err != nil {
			return nil, err
		}
	}
	q := s.matching(tx, query.Filter).ColumnExpr("r.authority, r.document, " + s.heartbeatsColumn() +
		", w.id IS NOT NULL, w.updated_at, " + occupiedSlotsSQL + ", " + s.filtersColumn())
	whereBeyond(q, order, query.After, false)
	whereBeyond(q, order, query.Before, true)
	for _, key := range order {
		column, _ := sortColumn(key.Field, &domain.SortKey{})
		if key.Descending != query.FromEnd {
			column += " DESC"
		}
		q.OrderExpr(column)
	}
	return fetch(ctx, tx, scanWorkers, "?", paged(q, query.Offset, query.Limit))
}

// scanWorkers keeps the saved id and creation time, which filters and cursors
// go by, until an update has seen a row that somebody made anew.
func scanWorkers(rows resultSet) ([]domain.Worker, error) {
	var workers []domain.Worker
	for rows.Next() {
		var (
			authority                     string
			document, heartbeats, filters []byte
			hasRow                        bool
			updatedAt                     moment
			occupiedSlots                 int
		)
		if err := rows.Scan(&authority, &document, &heartbeats, &hasRow, &updatedAt, &occupiedSlots, &filters); err != nil {
			return nil, err
		}
		w, err := workerOf(authority, document, heartbeats)
		if err != nil {
			return nil, err
		}
		filterRows, err := decodeFilters(filters)
		if err != nil {
			return nil, err
		}
		if hasRow {
			w.UpdatedAt, w.OccupiedSlots = updatedAt.Time, occupiedSlots
			_, w.OtherFilters = splitFilters(filterRows)
		}
		workers = append(workers, w)
	}
	return workers, rows.Err()
}

// matching is [domain.WorkerFilter.Matches] in SQL.
func (s *Store) matching(tx bun.Tx, f domain.WorkerFilter) *bun.SelectQuery {
	q := tx.NewSelect().TableExpr("rollcall_workers r").Join("LEFT JOIN workers w ON w.authority = r.authority" + s.theirCollation)
	if len(f.IDs) > 0 {
		q.Where("r.id IN (?)", bun.List(f.IDs))
	}
	whereAnyOf(q, "r.authority", f.Authorities)
	whereAnyOf(q, "r.status", f.Statuses)
	whereAnyOf(q, "r.protocol", f.Protocols)
	whereAnyOf(q, "r.frontend_mode", f.FrontendModes)
	if len(f.Sources) > 0 {
		q.Where("r.source_bits & ? <> 0", sourceBits(f.Sources...))
	}
	if len(f.Traffics) > 0 {
		q.Where("r.traffic_bits & ? <> 0", trafficBits(f.Traffics...))
	}
	if search := strings.ToLower(f.Search); !storable(search) {
		q.Where("false")
	} else if search != "" {
		q.Where("?0(r.folded_authority, ?1) > 0 OR ?0(r.folded_hostname, ?1) > 0", bun.Safe(s.position), search)
	}
	whereIs(q, "r.cordoned", f.Cordoned)
	whereIs(q, fmt.Sprintf("r.status = 'ALIVE' AND NOT r.cordoned AND r.traffic_bits <> 0 AND (r.slots = %d OR r.slots > %s)",
		domain.UnlimitedSlots, occupiedSlotsSQL), f.CanTakeApp)
	whereIs(q, fmt.Sprintf("r.status = 'ALIVE' AND r.source_bits = %d", sourceBits(domain.SourceDirect)), f.DirectOnly)
	return q
}

func whereAnyOf[T ~string](q *bun.SelectQuery, column string, wanted []T) {
	if values := storableOnly(wanted); len(values) > 0 {
		q.Where(column+" IN (?)", bun.List(values))
	} else if len(wanted) > 0 {
		q.Where("false")
	}
}

func whereIs(q *bun.SelectQuery, condition string, wanted *bool) {
	switch {
	case wanted == nil:
	case *wanted:
		q.Where(condition)
	default:
		q.Where("NOT (" + condition + ")")
	}
}

// totalOrder ends with the authority, after which no key can matter.
func totalOrder(order []domain.Order) []domain.Order {
	order = append(slices.Clone(order), domain.Order{Field: domain.ByAuthority})
	return order[:slices.IndexFunc(order, func(o domain.Order) bool { return o.Field == domain.ByAuthority })+1]
}

// sortColumn returns a field's SQL, and the key's value of it.
func sortColumn(field domain.OrderField, key *domain.SortKey) (column string, value any) {
	text := func(s string) string { return domain.Storable(s, math.MaxInt) }
	switch field {
	case domain.ByHostname:
		return "r.hostname", text(key.Hostname)
	case domain.ByStatus:
		return "r.status", text(string(key.Status))
	case domain.ByStatusChangedAt:
		return "r.status_changed_at", bound(timeOf(key.StatusChangedAt.UnixMicro()))
	case domain.ByOccupiedSlots:
		return occupiedSlotsSQL, key.OccupiedSlots
	case domain.ByNodes:
		return "r.nodes", key.Nodes
	case domain.ByCreatedAt:
		return "r.created_at", bound(timeOf(key.CreatedAt.UnixMicro()))
	default:
		return "r.authority", text(key.Authority)
	}
}

// whereBeyond keeps the workers that sort after key, or before it.
func whereBeyond(q *bun.SelectQuery, order []domain.Order, key *domain.SortKey, before bool) {
	if key == nil {
		return
	}
	var condition any = bun.Safe("false")
	for _, o := range slices.Backward(order) {
		column, value := sortColumn(o.Field, key)
		beyond := ">"
		if o.Descending != before {
			beyond = "<"
		}
		if o.Field == domain.ByAuthority {
			condition = bun.SafeQuery(column+beyond+" ?", value)
		} else {
			condition = bun.SafeQuery(column+beyond+" ? OR ("+column+" = ? AND (?))", value, value, condition)
		}
	}
	q.Where("?", condition)
}
