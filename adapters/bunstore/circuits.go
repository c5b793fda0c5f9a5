package bunstore

import (
	"context"

	"github.com/google/uuid"
	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// circuitRepository reads Backend.AI's circuits, which only PostgreSQL can have.
type circuitRepository struct{ db bun.IDB }

// Circuits implements [ports.CircuitReader].
func (s *Store) Circuits(ctx context.Context, workerIDs []uuid.UUID) ([]domain.Circuit, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) ([]domain.Circuit, error) {
		if !s.attach || len(workerIDs) == 0 {
			return nil, nil
		}
		return circuitRepository{s.read}.ofWorkers(ctx, workerIDs)
	})
}

func (r circuitRepository) ofWorkers(ctx context.Context, workerIDs []uuid.UUID) (circuits []domain.Circuit, err error) {
	var rows []circuit
	err = r.db.NewSelect().Model(&rows).ColumnExpr("?Columns, to_json(array_remove(session_ids, NULL)) AS session_ids").
		Where("worker IN (?)", bun.List(workerIDs)).Order("created_at", "id").Scan(ctx)
	for _, row := range rows {
		row.CreatedAt, row.UpdatedAt = row.CreatedAt.UTC(), row.UpdatedAt.UTC()
		circuits = append(circuits, domain.Circuit(row))
	}
	return circuits, err
}
