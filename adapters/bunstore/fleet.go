package bunstore

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Overlaps implements [ports.Reader].
func (s *Store) Overlaps(ctx context.Context, authorities []string, limit int) (map[string][]string, error) {
	overlaps := map[string][]string{}
	err := s.snapshot(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		if authorities = storableOnly(authorities); len(authorities) == 0 || limit <= 0 {
			return nil
		}
		if err := s.preferIndexes(ctx, tx); err != nil {
			return err
		}
		overlaps, err = fetch(ctx, tx, scanOverlaps, `SELECT r.authority, (SELECT `+s.jsonList+`(authority) FROM (
				SELECT o.authority FROM rollcall_workers o
				WHERE o.host_hash = r.host_hash AND o.port_start <= r.port_end AND o.port_end >= r.port_start
					AND o.folded_hostname = r.folded_hostname AND o.authority <> r.authority
				ORDER BY o.port_start DESC LIMIT ?) others)
			FROM rollcall_workers r WHERE r.authority IN (?) ORDER BY r.authority`, limit, bun.List(authorities))
		return err
	})
	return overlaps, err
}

// scanOverlaps leaves out the workers that overlap nobody.
func scanOverlaps(rows resultSet) (map[string][]string, error) {
	lists := map[string][]string{}
	for rows.Next() {
		var name string
		var text []byte
		if err := rows.Scan(&name, &text); err != nil {
			return nil, err
		}
		list, err := decodeList[string](text)
		if err != nil {
			return nil, err
		}
		if len(list) > 0 {
			slices.Sort(list)
			lists[name] = list
		}
	}
	return lists, rows.Err()
}

// Census implements [ports.Reader].
func (s *Store) Census(ctx context.Context) (domain.WorkerCounts, error) {
	var c domain.WorkerCounts
	err := s.request(ctx, requestTimeout, func(ctx context.Context) error {
		return s.db.QueryRowContext(ctx, `SELECT
			count(*) FILTER (WHERE status = 'ALIVE'),
			count(*) FILTER (WHERE status = 'LOST'),
			count(*) FILTER (WHERE status = 'TERMINATED'),
			count(*) FILTER (WHERE cordoned),
			count(*) FILTER (WHERE status = 'ALIVE' AND mirrored),
			count(*) FILTER (WHERE status = 'ALIVE' AND NOT mirrored AND source_bits = ?0),
			count(*) FILTER (WHERE status = 'ALIVE' AND NOT mirrored AND source_bits & ?0 = 0)
			FROM rollcall_workers`, sourceBits(domain.SourceDirect),
		).Scan(&c.Alive, &c.Lost, &c.Terminated, &c.Cordoned, &c.Mirrored, &c.DirectOnly, &c.DiscoveredOnly)
	})
	c.Both = c.Alive - c.Mirrored - c.DirectOnly - c.DiscoveredOnly
	return c, err
}
