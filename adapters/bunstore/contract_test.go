package bunstore

import (
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestContractOnSQLite(t *testing.T) {
	t.Parallel()
	porttest.TestStore(t, func(t *testing.T) porttest.Database {
		config := sqliteFile(t)
		store := open(t, config)
		return porttest.Database{Store: store, Peer: store, Outsider: newOutsider(t, config)}
	})
}

func TestContractOnPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	porttest.TestStore(t, func(t *testing.T) porttest.Database {
		config := Config{URL: server.NewDatabase(t).URL()}
		return porttest.Database{Store: open(t, config), Peer: open(t, config), Outsider: newOutsider(t, config)}
	})
}

func (o outsider) InsertRow(id uuid.UUID, authority string) {
	o.exec(`INSERT INTO workers (id, authority, status, nodes, hostname, api_port, protocol, frontend_mode, available_slots,
		occupied_slots, accepted_traffics, tls_listen, tls_advertised, filtered_apps_only)
		VALUES ($1, $2, 'ALIVE', 1, 'theirs', 1, 'HTTP', 'WILDCARD_DOMAIN', -1, 0, '{}', false, false, false)`, id, authority)
}

func (o outsider) DeleteRow(authority string) {
	o.exec("DELETE FROM workers WHERE authority = $1", authority)
}

func (o outsider) SetStatus(authority string, status domain.Status) {
	o.exec("UPDATE workers SET status = $1 WHERE authority = $2", string(status), authority)
}

func (o outsider) SetOccupiedSlots(authority string, slots int) {
	o.exec("UPDATE workers SET occupied_slots = $1 WHERE authority = $2", slots, authority)
}

func (o outsider) AddFilter(authority string, filter domain.AppFilter) {
	o.exec(`INSERT INTO worker_app_filters (id, property_name, property_value, worker)
		VALUES ($1, $2, $3, (SELECT id FROM workers WHERE authority = $4))`, uuid.New(), filter.Key, filter.Value, authority)
}
