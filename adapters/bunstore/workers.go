package bunstore

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// workerRepository reads and writes workers (w), worker_app_filters (f) and
// rollcall_workers (r).
type workerRepository struct {
	db bun.IDB
	*dialect
}

func (s *Store) workers(db bun.IDB) workerRepository { return workerRepository{db, s.dialect} }

// Workers implements [ports.Reader].
func (s *Store) Workers(ctx context.Context, query domain.WorkerQuery) (domain.WorkerPage, error) {
	return snapshot(ctx, s, s.reader(ctx), func(ctx context.Context, tx bun.Tx) (page domain.WorkerPage, err error) {
		log, err := readLog(ctx, tx)
		if err == nil && query.WithCount {
			err = s.workers(tx).matching(query.Filter).ColumnExpr("count(*)").Scan(ctx, &page.Count)
		}
		if err == nil && len(totalOrder(query.Order)) == 1 && len(query.Filter.IDs)+len(query.Filter.Authorities) == 0 {
			err = s.preferIndexes(ctx, tx)
		}
		if err == nil {
			page.Workers, page.More, err = s.workers(tx).page(ctx, query)
		}
		page.Cursor = log.span().Head
		return page, err
	})
}

// FindWorkers implements [ports.WorkerFinder].
func (s *Store) FindWorkers(ctx context.Context, ids []uuid.UUID) ([]domain.Worker, error) {
	return request(ctx, s, promptTimeout, func(ctx context.Context) ([]domain.Worker, error) { return s.workers(s.lead).byID(ctx, ids) })
}

// Overlaps implements [ports.Reader].
func (s *Store) Overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error) {
	return snapshot(ctx, s, s.reader(ctx), func(ctx context.Context, tx bun.Tx) (map[string][]string, error) {
		if err := s.preferIndexes(ctx, tx); err != nil {
			return nil, err
		}
		return s.workers(tx).overlaps(ctx, storableOnly(authorities), limit)
	})
}

// Census implements [ports.Reader].
func (s *Store) Census(ctx context.Context) (domain.WorkerCounts, error) {
	return request(ctx, s, requestTimeout, s.workers(s.reader(ctx)).count)
}

func (r workerRepository) byID(ctx context.Context, ids []uuid.UUID) ([]domain.Worker, error) {
	found, _, err := r.page(ctx, domain.WorkerQuery{Filter: domain.WorkerFilter{IDs: ids}, Limit: len(ids)})
	return found, err
}

func (r workerRepository) page(ctx context.Context, query domain.WorkerQuery) (workers []domain.Worker, more bool, err error) {
	var rows []joinedRows
	q := r.matching(query.Filter).ColumnExpr("r.authority AS name, w.id, w.updated_at, w.occupied_slots").Apply(r.withState, withDetection, withOperations, r.withOthersFilters)
	for _, column := range addedColumns {
		q.ColumnExpr("w.?", column.SQLName)
	}
	if err := paged(ordered(q, query), query.Offset, query.Limit).Scan(ctx, &rows); err != nil {
		return nil, false, err
	}
	rows, more = cut(rows, query.Limit)
	workers = slices.Grow(workers, len(rows))
	for i := range rows {
		w, err := rows[i].worker()
		if err != nil {
			return nil, false, err
		}
		workers = append(workers, w)
	}
	if query.FromEnd {
		slices.Reverse(workers)
	}
	return workers, more, nil
}

// Instances and filters come as JSON in their worker's row, not as Bun relations,
// so that any number of workers takes one statement.

func (r workerRepository) withState(q *bun.SelectQuery) *bun.SelectQuery {
	return q.ColumnExpr("r.document").ColumnExpr("(?) AS instances", r.db.NewSelect().Model((*instanceRow)(nil)).
		ColumnExpr(r.jsonList+"("+r.jsonObject+"('Backend', backend, 'InstanceID', instance_id, 'SeenAt', seen_at, 'HeardAt', heard_at))").
		Where("i.authority = r.authority").Where("i.seen_at IS NOT NULL OR i.heard_at IS NOT NULL"))
}

func withDetection(q *bun.SelectQuery) *bun.SelectQuery { return q.ColumnExpr("r.losses, r.probes") }

func (r workerRepository) withFilters(q *bun.SelectQuery) *bun.SelectQuery {
	return q.ColumnExpr("(?) AS filters", r.selectFilters())
}

// withOthersFilters leaves out ours, which the document has too.
func (r workerRepository) withOthersFilters(q *bun.SelectQuery) *bun.SelectQuery {
	first, last := uuid.Nil, uuid.Max
	copy(first[:], filterMark)
	copy(last[:], filterMark)
	return q.ColumnExpr("(?) AS filters", r.selectFilters().Where("f.id NOT BETWEEN ? AND ?", first, last))
}

func (r workerRepository) selectFilters() *bun.SelectQuery {
	return r.db.NewSelect().Model((*filterRow)(nil)).
		ColumnExpr(r.jsonList + "(" + r.jsonObject + "('ID', id, 'Key', property_name, 'Value', property_value))").Where("f.worker = w.id")
}

// selectJoined reads whole rows under the authorities that names yields. It leaves
// out those that no table has.
func (r workerRepository) selectJoined(rows *[]*joinedRows, names bun.Query) *bun.SelectQuery {
	return r.db.NewSelect().With("n", names).Model(rows).ModelTableExpr("n").
		Join("LEFT JOIN rollcall_workers r ON r.authority = n.authority").
		Join("LEFT JOIN workers w ON w.authority = n.authority").
		ColumnExpr("?TableColumns, n.authority AS name, r.imprint AS saved_fingerprint, " + rowFingerprintSQL + " AS row_fingerprint").
		Apply(r.withState).Apply(r.withFilters).Where("r.authority IS NOT NULL OR w.id IS NOT NULL")
}

// selectForUpdate also locks the workers rows, where it can.
func (r workerRepository) selectForUpdate(rows *[]*joinedRows, names bun.Query) *bun.SelectQuery {
	return r.selectJoined(rows, names).Apply(withDetection, withOperations).ColumnExpr(r.rowIsBusy + " AS busy")
}

// all loads every worker. version is the schema's, and is empty while only
// Backend.AI's tables exist.
func (r workerRepository) all(ctx context.Context, version string) (map[string]*joinedRows, error) {
	var rows []*joinedRows
	q := r.db.NewSelect().Model(&rows).ColumnExpr("?TableColumns, w.authority AS name").Apply(r.withFilters)
	if version != "" {
		q = r.selectJoined(&rows, r.db.NewRaw("SELECT authority FROM workers UNION SELECT authority"+r.theirCollation+" FROM rollcall_workers"))
	}
	if version >= detectionVersion {
		q.Apply(withDetection)
	}
	if version >= operationsVersion {
		q.Apply(withOperations)
	}
	err := q.Scan(ctx)
	return byName(rows), err
}

func byName(rows []*joinedRows) map[string]*joinedRows {
	found := make(map[string]*joinedRows, len(rows))
	for _, row := range rows {
		found[row.Name] = row
	}
	return found
}

func (r workerRepository) save(saves []*save) statements {
	return slices.Concat(
		insert(r.db, gather(saves, func(s *save) []*workerRow { return s.newRows })),
		change(r.db, gather(saves, func(s *save) []*workerRow { return s.changedRows })),
		insert(r.db, gather(saves, func(s *save) []*stateRow { return s.newStates })),
		change(r.db, gather(saves, func(s *save) []*stateRow { return s.changedStates })),
		remove(r.db, gather(saves, func(s *save) []*filterRow { return s.removedFilters })),
		insert(r.db, gather(saves, func(s *save) []*filterRow { return s.newFilters })))
}

func (r workerRepository) overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error) {
	overlaps := map[string][]string{}
	if len(authorities) == 0 || limit <= 0 {
		return overlaps, nil
	}
	others := r.db.NewSelect().TableExpr("rollcall_workers o").ColumnExpr("o.authority").
		Where("o.host_hash = r.host_hash AND o.port_start <= r.port_end AND o.port_end >= r.port_start").
		Where("o.authority <> r.authority").
		OrderExpr("o.port_start DESC").Limit(int64(limit))
	var rows []struct {
		Authority string
		Others    []string
	}
	err := r.db.NewSelect().Model((*stateRow)(nil)).Column("authority").
		ColumnExpr("(SELECT "+r.jsonList+"(authority) FROM (?) others) AS others", others).
		Where("r.authority IN (?)", bun.List(authorities)).Order("authority").Scan(ctx, &rows)
	for _, row := range rows {
		if slices.Sort(row.Others); len(row.Others) > 0 {
			overlaps[row.Authority] = row.Others
		}
	}
	return overlaps, err
}

func (r workerRepository) count(ctx context.Context) (c domain.WorkerCounts, err error) {
	err = r.db.NewSelect().Model((*stateRow)(nil)).ColumnExpr(`count(*) FILTER (WHERE status = 'ALIVE'),
		count(*) FILTER (WHERE status = 'LOST'), count(*) FILTER (WHERE status = 'TERMINATED'),
		count(*) FILTER (WHERE cordoned), count(*) FILTER (WHERE status = 'ALIVE' AND mirrored),
		count(*) FILTER (WHERE status = 'ALIVE' AND NOT mirrored AND source_bits = ?0),
		count(*) FILTER (WHERE status = 'ALIVE' AND NOT mirrored AND source_bits & ?0 = 0),
		count(*) FILTER (WHERE `+lostUnexpectedlySQL+` AND NOT `+archivedSQL+`),
		count(*) FILTER (WHERE status = 'LOST' AND `+archivedSQL+`), count(*) FILTER (WHERE status = 'TERMINATED' AND `+archivedSQL+`)`, sourceBits(domain.SourceDirect)).
		Scan(ctx, &c.Alive, &c.Lost, &c.Terminated, &c.Cordoned, &c.Mirrored, &c.DirectOnly, &c.DiscoveredOnly, &c.LostUnexpectedly, &c.ArchivedLost, &c.ArchivedTerminated)
	c.Both = c.Alive - c.Mirrored - c.DirectOnly - c.DiscoveredOnly
	return c, err
}

// drifted returns the authorities whose fingerprint is not the saved one.
func (r workerRepository) drifted(ctx context.Context) (authorities []string, err error) {
	filters := r.db.NewSelect().Model((*filterRow)(nil)).ColumnExpr("worker, " + filtersFingerprintSQL + " AS fingerprint").Group("worker")
	err = r.db.NewSelect().Model((*workerRow)(nil)).ColumnExpr("coalesce(w.authority, r.authority)").
		Join("LEFT JOIN (?) f ON f.worker = w.id", filters).
		Join("FULL JOIN rollcall_workers r ON r.authority = w.authority").
		Where("r.imprint IS NULL").
		WhereOr("r.imprint <> ? || CASE WHEN w.id IS NULL THEN '' ELSE "+rowFingerprintSQL+" || coalesce(f.fingerprint, '') END", stateFormat).
		Scan(ctx, &authorities)
	return authorities, err
}

func (r workerRepository) cordonsExpiredBy(ctx context.Context, now time.Time) (authorities []string, err error) {
	err = r.db.NewSelect().Model((*stateRow)(nil)).Column("authority").
		Where("cordon_expires_at <= ?", now).Order("cordon_expires_at").Scan(ctx, &authorities)
	return authorities, err
}

func (r workerRepository) probed(ctx context.Context) (authorities []string, err error) {
	err = r.db.NewSelect().Model((*stateRow)(nil)).Column("authority").Where("probes IS NOT NULL").Scan(ctx, &authorities)
	return authorities, err
}
