package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
)

// Python stands in for Backend.AI's coordinator, and writes what that writes for a
// worker's PUT, PATCH and DELETE. It times no worker out, so a worker that is LOST
// without a DELETE was found by rollcall.
type Python struct {
	URL string
	// Flags attach a coordinator to its database.
	Flags []string

	database *pgxpool.Pool
	redis    *goredis.Client
}

// StartPython creates Backend.AI's tables in database, and listens at ip.
func StartPython(t testing.TB, ip string, database pgtest.Database, redis *redistest.Server) *Python {
	t.Helper()
	database.LoadBackendAI(t, pgtest.FromMigrations).Exec(t, "TRUNCATE workers CASCADE")
	pool, err := pgxpool.New(t.Context(), database.URL())
	must(t, err)
	listener, err := net.Listen("tcp", adaptertest.FreeAddrAt(t, ip))
	must(t, err)
	p := &Python{
		URL:      "http://" + listener.Addr().String(),
		Flags:    []string{"--attach", "--backendai-redis", "redis://" + redis.Addr() + "/2"},
		database: pool,
		redis:    goredis.NewClient(&goredis.Options{Addr: redis.Addr(), DB: 2, ReadTimeout: adaptertest.Patience}),
	}
	server := &http.Server{Handler: p.routes()}
	go func() { _ = server.Serve(listener) }() // ends with Close
	t.Cleanup(func() {
		server.Close()
		p.redis.Close()
		pool.Close()
	})
	return p
}

func (p *Python) routes() http.Handler {
	routes := http.NewServeMux()
	handle := func(pattern string, serve func(r *http.Request, id string) (string, error)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			id, err := serve(r, r.PathValue("id"))
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			fmt.Fprintf(w, `{"id": %q, "slots": [], "circuits": []}`, id)
		})
	}
	handle("PUT /api/worker", func(r *http.Request, _ string) (string, error) {
		var worker struct {
			Authority, Hostname string
			Port                int `json:"api_port"`
		}
		if err := json.NewDecoder(r.Body).Decode(&worker); err != nil {
			return "", err
		}
		return p.Register(r.Context(), worker.Authority, worker.Hostname, worker.Port)
	})
	handle("GET /api/worker/{id}/circuits", func(_ *http.Request, id string) (string, error) { return id, nil })
	handle("PATCH /api/worker/{id}", func(r *http.Request, id string) (string, error) { return id, p.Heartbeat(r.Context(), id) })
	handle("DELETE /api/worker/{id}", func(r *http.Request, id string) (string, error) {
		_, err := p.database.Exec(r.Context(), "UPDATE workers SET nodes = nodes - 1, status = CASE nodes WHEN 1 THEN 'LOST' ELSE status END WHERE id = $1", id)
		return id, err
	})
	return routes
}

// Register is a worker's PUT.
func (p *Python) Register(ctx context.Context, authority, hostname string, port int) (id string, err error) {
	err = p.database.QueryRow(ctx, `INSERT INTO workers (authority, hostname, api_port, protocol, frontend_mode, port_range,
			available_slots, occupied_slots, accepted_traffics, filtered_apps_only, nodes, status)
		VALUES ($1, $2, $3, 'HTTP', 'PORT', '{10205,10300}', 96, 0, '{INTERACTIVE}', false, 1, 'ALIVE')
		ON CONFLICT (authority) DO UPDATE SET nodes = workers.nodes + 1, status = 'ALIVE' RETURNING id::text`, authority, hostname, port).Scan(&id)
	return id, err
}

// Heartbeat is a worker's PATCH.
func (p *Python) Heartbeat(ctx context.Context, id string) error {
	var authority string
	err := p.database.QueryRow(ctx, "UPDATE workers SET status = 'ALIVE', updated_at = now() WHERE id = $1 RETURNING authority", id).Scan(&authority)
	if err != nil {
		return err
	}
	return p.NoteSeen(ctx, authority)
}

// NoteSeen is the part of a PATCH that goes to Redis.
func (p *Python) NoteSeen(ctx context.Context, authorities ...string) error {
	entries := map[string]any{}
	for _, authority := range authorities {
		entries[authority] = float64(time.Now().UnixMicro()) / 1e6
	}
	return p.redis.HSet(ctx, "proxy-worker.last_seen", entries).Err()
}
