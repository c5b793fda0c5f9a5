package bunstore

import (
	"os"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
)

func TestNewConnectionsUseTheLatestCertificate(t *testing.T) {
	t.Parallel()
	ca := adaptertest.NewCA(t)
	server := pgtest.Start(t, pgtest.RequireTLS(ca))
	base, _, _ := strings.Cut(server.URL(), "?")
	inUse := ca.Issue("postgres")
	store := prepared(t, Config{URL: base + "?sslmode=verify-full&sslrootcert=" + ca.CertFile + "&sslcert=" + inUse.CertFile + "&sslkey=" + inUse.KeyFile})
	replaceWith := func(commonName string) error {
		next := ca.Issue(commonName)
		ok(t, os.Rename(next.CertFile, inUse.CertFile))
		ok(t, os.Rename(next.KeyFile, inUse.KeyFile))
		store.engine.(*postgres).dropIdleConnections()
		_, err := store.Board(t.Context())
		return err
	}
	wantError(t, replaceWith("somebody else"), true, "certificate authentication failed")
	ok(t, replaceWith("postgres"))

	ok(t, os.Remove(inUse.KeyFile)) // the last good pair stays
	store.engine.(*postgres).dropIdleConnections()
	mustUpdate(t, store, joining, "a")
}

func TestNewConnectionsUseTheLatestURL(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	store := prepared(t, Config{URL: server.URL()})
	server.Exec(t, "ALTER ROLE postgres PASSWORD 'new'")
	store.engine.(*postgres).dropIdleConnections()
	wantError(t, store.SetURL("sqlite:other.db"), false, "restart")
	ok(t, store.SetURL(server.As("postgres", "new").URL()))
	mustUpdate(t, store, joining, "a")
}

func TestThePrimaryIsChosenAmongSeveralHosts(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	mustUpdate(t, prepared(t, Config{URL: primary.Via(primary.StartStandby().Addr() + "," + primary.Addr()).URL()}), joining, "a")
}

func TestOnlyLostEventsRenameTheLog(t *testing.T) {
	t.Parallel()
	config := sqliteFile(t)
	store, outside := prepared(t, config), newOutsider(t, config)
	name := func() string {
		board, err := store.Board(t.Context())
		ok(t, err)
		return board.Span.Head.Log
	}
	before := name()
	mustUpdate(t, store, joining, "a", "b")
	equal(t, "name after a commit", name(), before)
	for _, loss := range []string{
		"UPDATE rollcall_events SET at = '2020-01-01 00:00:00+00:00' WHERE seq = 2",
		"DELETE FROM rollcall_events WHERE seq = 2; UPDATE rollcall_log SET head = 1",
	} {
		outside.exec(loss)
		after := name()
		if after == before || name() != after {
			t.Errorf("after %s the log went from %s to %s and %s, want one new name", loss, before, after, name())
		}
		before = after
	}
}
