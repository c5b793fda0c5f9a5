package bunstore

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"
	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Circuits implements [ports.CircuitReader].
func (s *Store) Circuits(ctx context.Context, workerIDs []uuid.UUID) ([]domain.Circuit, error) {
	var circuits []domain.Circuit
	err := s.request(ctx, requestTimeout, func(ctx context.Context) error {
		if !s.attach || len(workerIDs) == 0 {
			return nil
		}
		rows, err := s.db.QueryContext(ctx, `SELECT id, worker, app, protocol, app_mode, frontend_mode, port, subdomain,
				arguments, open_to_public, allowed_client_ips, user_id, endpoint_id, runtime_variant,
				to_json(array_remove(session_ids, NULL)), envs, route_info, created_at, updated_at
			FROM circuits WHERE worker IN (?) ORDER BY created_at, id`, bun.List(workerIDs))
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			circuit, err := scanCircuit(rows)
			if err != nil {
				return err
			}
			circuits = append(circuits, circuit)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return circuits, nil
}

func scanCircuit(rows resultSet) (domain.Circuit, error) {
	var (
		c                         domain.Circuit
		sessions, envs, routeInfo []byte
		createdAt, updatedAt      moment
	)
	err := rows.Scan(&c.ID, &c.WorkerID, &c.App, &c.Protocol, &c.Traffic, &c.FrontendMode, &c.Port, &c.Subdomain,
		&c.Arguments, &c.OpenToPublic, &c.AllowedClientIPs, &c.UserID, &c.EndpointID, &c.RuntimeVariant,
		&sessions, &envs, &routeInfo, &createdAt, &updatedAt)
	if err != nil {
		return c, err
	}
	c.Envs, c.RouteInfo, c.CreatedAt, c.UpdatedAt = json.RawMessage(envs), json.RawMessage(routeInfo), createdAt.Time, updatedAt.Time
	c.SessionIDs, err = decodeList[uuid.UUID](sessions)
	return c, err
}
