package bunstore

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

func TestPostgresFaults(t *testing.T) {
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"a commit whose reply is lost can be repeated":   lostReply,
		"a leader frozen in a transaction is replaced":   frozenLeader,
		"a coordinator frozen in a COPY is evicted":      frozenInCopy,
		"a leader whose connection breaks is replaced":   brokenLeader,
		"connections that go silent are noticed":         silentConnections,
		"a listener ends with its connection, then anew": droppedListener,
	})
}

func proxied(t *testing.T, d pgtest.Database) (*Store, *adaptertest.Proxy) {
	proxy := adaptertest.StartProxy(t, d.Addr())
	store := prepared(t, Config{URL: d.Via(proxy.Addr()).URL()})
	t.Cleanup(proxy.Cut) // or the store's goodbyes would wait for answers
	return store, proxy
}

func lostReply(t *testing.T, d pgtest.Database) {
	store, proxy := proxied(t, d)
	mustUpdate(t, store, joining, "prepares the statements")
	failed := make(chan error, 1)
	go func() {
		_, err := store.Update(t.Context(), []string{"a"}, joiningAs(func(*domain.Instance) { proxy.DropReplies() }))
		failed <- err
	}()
	adaptertest.Eventually(t, "the commit", func() bool { return d.Text(t, "SELECT head FROM rollcall_log") == "2" })
	proxy.Cut()
	wantError(t, await(t, "Update", failed), true, "database unavailable")
	proxy.Heal()
	equal(t, "changes when repeated", len(mustUpdate(t, store, joining, "a").Changes), 0)
	equal(t, "events", d.Text(t, "SELECT count(*) FROM rollcall_events WHERE authority = 'a'"), "1")
}

func frozenLeader(t *testing.T, d pgtest.Database) {
	store, proxy := proxied(t, d)
	former, successor := lead(t, store), prepared(t, Config{URL: d.URL()})
	frozen, thaw, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := former.Update(t.Context(), []string{"stale"}, joiningAs(func(*domain.Instance) {
			proxy.Silence()
			close(frozen)
			select {
			case <-thaw:
			case <-t.Context().Done():
			}
		}))
		failed <- err
	}()
	await(t, "the freeze", frozen)
	mustUpdate(t, lead(t, successor), joining, "fresh")
	await(t, "the former leader to know", former.Lost())

	proxy.Heal()
	close(thaw)
	wantError(t, await(t, "Update", failed), true, "database unavailable")
	equal(t, "workers", statuses(t, successor), map[string]domain.Status{"fresh": domain.Alive})
}

// No timeout of the server's ends a session that stops in the middle of a COPY.
func frozenInCopy(t *testing.T, d pgtest.Database) {
	frozen, other := prepared(t, Config{URL: d.URL()}), prepared(t, Config{URL: d.URL()})
	tx, err := frozen.engine.begin(t.Context(), frozen.write, nil)
	ok(t, err)
	defer tx.end(t.Context())
	_, err = tx.ExecContext(t.Context(), "SET statement_timeout = 0")
	ok(t, err)
	nothing, thaw := io.Pipe()
	var copying sync.WaitGroup
	defer copying.Wait()
	defer thaw.Close()
	copying.Go(func() {
		err := withPgx(tx.Conn, func(conn *pgx.Conn) error {
			_, err := conn.PgConn().CopyFrom(t.Context(), nothing, "COPY rollcall_events FROM STDIN")
			return err
		})
		if err == nil {
			t.Error("the frozen session was not ended")
		}
	})
	adaptertest.Eventually(t, "an update", func() bool {
		_, err := other.Update(t.Context(), []string{"a"}, joining)
		return err == nil
	})
}

func brokenLeader(t *testing.T, d pgtest.Database) {
	store, proxy := proxied(t, d)
	former := lead(t, store)
	proxy.Cut()
	await(t, "the leader to know", former.Lost())
	lead(t, prepared(t, Config{URL: d.URL()}))
	proxy.Heal()
	if _, err := former.Update(t.Context(), []string{"a"}, joining); !errors.Is(err, ports.ErrNotLeader) {
		t.Errorf("got %v, want ErrNotLeader", err)
	}
	mustUpdate(t, store, joining, "a")
}

func silentConnections(t *testing.T, d pgtest.Database) {
	store, proxy := proxied(t, d)
	mustUpdate(t, store, joining, "a")
	statuses(t, store)
	_, listening := listen(t, store)
	proxy.Silence()
	stuck := make(chan error, 1)
	go func() {
		_, err := request(t.Context(), store, time.Hour, store.workers(store.own).count)
		stuck <- err
	}()
	defer func() { wantError(t, await(t, "the end of a request under way", stuck), true, noAnswer) }()

	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := store.Update(impatient, []string{"a"}, leaving)
	wantError(t, err, true, "did not answer in time")
	_, err = store.Board(t.Context())
	wantError(t, err, true, "did not answer in time")
	wantError(t, await(t, "Listen", listening), true, "database unavailable")

	proxy.Heal()
	mustUpdate(t, store, leaving, "a")
	equal(t, "workers", statuses(t, store), map[string]domain.Status{"a": domain.Lost})
}

func droppedListener(t *testing.T, d pgtest.Database) {
	store, other := prepared(t, Config{URL: d.URL()}), prepared(t, Config{URL: d.URL()})
	_, ended := listen(t, store)
	endSessions(t, d, "true")
	wantError(t, await(t, "Listen", ended), true, "database unavailable")

	signals, _ := listen(t, store)
	mustUpdate(t, store, joining, "our own change is no signal")
	at := []time.Time{time.Unix(1, 0)}
	ok(t, lead(t, other).Pulse(t.Context(), at))
	equal(t, "signal", await(t, "the pulse", signals), ports.Signal{ListedAt: at})
}

func TestStoreRecoversFromAPostgresRestart(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	store := prepared(t, Config{URL: server.URL()})
	mustUpdate(t, store, joining, "a")
	server.Restart()
	mustUpdate(t, store, joining, "b") // on a connection that died while idle

	leadership := lead(t, store)
	server.Stop()
	await(t, "the leader to know", leadership.Lost())
	_, err := store.Update(t.Context(), []string{"c"}, joining)
	wantError(t, err, true, "connection refused")

	server.Restart()
	mustUpdate(t, lead(t, store), leaving, "a")
	equal(t, "workers", statuses(t, store), map[string]domain.Status{"a": domain.Lost, "b": domain.Alive})
}
