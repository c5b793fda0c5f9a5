package bunstore

import (
	"context"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Capacity implements [ports.CapacityReader].
func (s *Store) Capacity(ctx context.Context, filter domain.WorkerFilter) ([]domain.Capacity, error) {
	return request(ctx, s, requestTimeout, func(ctx context.Context) (all []domain.Capacity, err error) {
		err = s.workers(s.reader(ctx)).matching(filter).
			Join("JOIN (SELECT ? AS traffic, ? AS mask UNION ALL SELECT ?, ?) k ON r.traffic_bits & k.mask <> 0",
				domain.Inference, trafficBits(domain.Inference), domain.Interactive, trafficBits(domain.Interactive)).
			Where("r.status <> 'TERMINATED' AND NOT "+archivedSQL).
			ColumnExpr("r.protocol, k.traffic").
			ColumnExpr("count(*) FILTER (WHERE r.status = 'ALIVE' AND NOT r.cordoned) AS workers").
			ColumnExpr("count(*) FILTER (WHERE "+canTakeAppSQL+") AS open").
			ColumnExpr("coalesce(sum(r.slots - "+occupiedSlotsSQL+") FILTER (WHERE "+canTakeAppSQL+" AND NOT "+unlimitedSQL+"), 0) AS free_slots").
			ColumnExpr("count(*) FILTER (WHERE "+canTakeAppSQL+" AND "+unlimitedSQL+") > 0 AS unlimited").
			ColumnExpr("coalesce(sum("+occupiedSlotsSQL+") FILTER (WHERE r.status = 'ALIVE'), 0) AS used_slots").
			GroupExpr("1, 2").OrderExpr("1, 2").Scan(ctx, &all)
		return all, err
	})
}
