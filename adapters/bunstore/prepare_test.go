package bunstore

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestOpenRefusesBadConfig(t *testing.T) {
	for config, words := range map[Config]string{
		{URL: ""}:                           "is not a database URL",
		{URL: "mysql://u:pg-s3cret@h/d"}:    "is not a database URL",
		{URL: "rollcall.db"}:                "sqlite:PATH",
		{URL: "sqlite:"}:                    "names no file",
		{URL: "sqlite::memory:"}:            "names no file",
		{URL: "sqlite:a.db", Attach: true}:  "never SQLite",
		{URL: "postgres://u:pg-s3cret@h:x"}: "not a valid PostgreSQL URL",
		{URL: "postgres://u:pg-s3cret@h/d?sslmode=verify-full&sslrootcert=/no/such/file"}: "no such file",
	} {
		_, err := Open(config)
		wantError(t, err, false, words)
		if _, isField := errors.AsType[*domain.FieldError](err); !isField {
			t.Errorf("%q: got a %T, want a FieldError", config.URL, err)
		}
	}
}

func TestSQLiteFileServesOneCoordinatorAtATime(t *testing.T) {
	t.Parallel()
	config := sqliteFile(t)
	first := prepared(t, config)
	mustUpdate(t, first, joining, "a")
	link := filepath.Join(t.TempDir(), "link.db")
	ok(t, os.Symlink(strings.TrimPrefix(config.URL, "sqlite:"), link))

	second := open(t, Config{URL: "sqlite:" + link})
	wantError(t, second.Prepare(t.Context()), false, "another coordinator is using")
	ok(t, first.Close())
	ok(t, second.Prepare(t.Context()))
	equal(t, "workers", statuses(t, second), map[string]domain.Status{"a": domain.Alive})
}

func TestSQLiteRefusesWhatItCannotUse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, "notes"), []byte(strings.Repeat("not a database\n", 100)), 0o600))
	foreign := sqliteFile(t)
	newOutsider(t, foreign).exec("CREATE TABLE workers (name text)")
	for url, words := range map[string]string{
		"sqlite:" + dir:                 "is a directory",
		"sqlite:" + dir + "/no/such.db": "create it",
		"sqlite:" + dir + "/notes":      "not a database",
		foreign.URL:                     "rollcall did not make",
	} {
		wantError(t, open(t, Config{URL: url}).Prepare(t.Context()), false, words)
	}
	refusesNewerSchema(t, sqliteFile(t))
}

func refusesNewerSchema(t *testing.T, config Config) {
	ok(t, prepared(t, config).Close())
	newOutsider(t, config).exec("INSERT INTO rollcall_migrations (name) VALUES ('9999')")
	wantError(t, open(t, config).Prepare(t.Context()), false, "upgrade rollcall")
}

func TestPrepareOnPostgres(t *testing.T) {
	onPostgres(t, map[string]func(*testing.T, pgtest.Database){
		"coordinators that start together migrate once": func(t *testing.T, d pgtest.Database) {
			var starting sync.WaitGroup
			for range 4 {
				store := open(t, Config{URL: d.URL()})
				starting.Go(func() {
					if err := store.Prepare(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			starting.Wait()
			equal(t, "logs", d.Text(t, "SELECT count(*) FROM rollcall_log"), "1")
			equal(t, "repeated migrations", d.Text(t, "SELECT count(*) - count(DISTINCT name) FROM rollcall_migrations"), "0")
		},
		"a migration that is cut off leaves no lock and no table": func(t *testing.T, d pgtest.Database) {
			obstacle := holding(t, d, "CREATE TABLE rollcall_report ()")
			store, failed := open(t, Config{URL: d.URL()}), make(chan error, 1)
			go func() { failed <- store.Prepare(t.Context()) }()
			adaptertest.Eventually(t, "the migration to wait", func() bool { return endSessions(t, d, "wait_event = 'transactionid'") })
			wantError(t, await(t, "Prepare", failed), true, "database unavailable")
			obstacle.release()
			equal(t, "workers table", d.Text(t, "SELECT to_regclass('workers')"), "")
			mustUpdate(t, prepared(t, Config{URL: d.URL()}), joining, "a")
		},
		"a newer schema is refused": func(t *testing.T, d pgtest.Database) {
			refusesNewerSchema(t, Config{URL: d.URL()})
		},
		"Backend.AI's tables need attach": func(t *testing.T, d pgtest.Database) {
			wantError(t, open(t, Config{URL: d.URL(), Attach: true}).Prepare(t.Context()), false, "found no workers table")
			d.LoadBackendAI(t, pgtest.FromModels)
			wantError(t, open(t, Config{URL: d.URL()}).Prepare(t.Context()), false, "pass --attach")
			equal(t, "tables of ours", d.Text(t, ourTablesSQL), "0")
			prepared(t, Config{URL: d.URL(), Attach: true})
			wantError(t, open(t, Config{URL: d.URL()}).Prepare(t.Context()), false, "pass --attach")
		},
		"our own tables refuse attach": func(t *testing.T, d pgtest.Database) {
			prepared(t, Config{URL: d.URL()})
			wantError(t, open(t, Config{URL: d.URL(), Attach: true}).Prepare(t.Context()), false, "rollcall's own")
		},
		"mistakes are final and an outage is not": func(t *testing.T, d pgtest.Database) {
			d.Exec(t, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
			d.Exec(t, "CREATE ROLE powerless LOGIN PASSWORD 'x'")
			for url, words := range map[string]string{
				d.As("postgres", pgtest.Password+"!").URL(): "password authentication failed",
				d.URL() + "&dbname=absent":                  `"absent" does not exist`,
				d.URL() + "&dbname=latin":                   "ENCODING 'UTF8'",
				d.As("powerless", "x").URL():                "permission denied",
			} {
				wantError(t, open(t, Config{URL: url}).Prepare(t.Context()), false, words)
			}
			wantError(t, open(t, Config{URL: d.Via(adaptertest.FreeAddr(t)).URL()}).Prepare(t.Context()), true, "connection refused")
		},
		"PgBouncer serves in session mode": func(t *testing.T, d pgtest.Database) {
			pooled := d.BehindPgBouncer(t, "session")
			first, second := prepared(t, Config{URL: pooled.URL()}), prepared(t, Config{URL: pooled.URL()})
			useEverything(t, first, second)
			wantError(t, open(t, Config{URL: pooled.As("postgres", "wrong").URL()}).Prepare(t.Context()), false, "authentication failed")
		},
		"PgBouncer is refused in other modes": func(t *testing.T, d pgtest.Database) {
			for _, mode := range []string{"transaction", "statement"} {
				wantError(t, open(t, Config{URL: d.BehindPgBouncer(t, mode).URL()}).Prepare(t.Context()), false, "pool_mode to session")
			}
		},
		"a role needs only to create tables": func(t *testing.T, d pgtest.Database) {
			d.Exec(t, "CREATE ROLE own LOGIN PASSWORD 'x'; GRANT USAGE, CREATE ON SCHEMA public TO own")
			config := Config{URL: d.As("own", "x").URL()}
			first := prepared(t, config)
			d.Exec(t, "REVOKE CREATE ON SCHEMA public FROM own")
			useEverything(t, first, prepared(t, config))
		},
		"an attached role needs only the documented grants": func(t *testing.T, d pgtest.Database) {
			d.LoadBackendAI(t, pgtest.FromMigrations).Exec(t, `CREATE ROLE guest LOGIN PASSWORD 'x';
				CREATE SCHEMA AUTHORIZATION guest;
				GRANT SELECT, INSERT, UPDATE ON workers TO guest;
				GRANT SELECT, INSERT, DELETE ON worker_app_filters TO guest;
				GRANT SELECT ON circuits TO guest`)
			config := Config{URL: d.As("guest", "x").URL(), Attach: true}
			useEverything(t, prepared(t, config), prepared(t, config))
		},
	})
}

func TestPostgresWithClientCertificates(t *testing.T) {
	t.Parallel()
	ca := adaptertest.NewCA(t)
	url := pgtest.Start(t, pgtest.RequireTLS(ca)).URL()
	useEverything(t, prepared(t, Config{URL: url}), prepared(t, Config{URL: url}))

	base, _, _ := strings.Cut(url, "?")
	for query, words := range map[string]string{
		"?sslmode=disable": "no encryption",
		"?sslmode=verify-full&sslrootcert=" + ca.CertFile:                   "client certificate",
		"?sslmode=verify-full&sslrootcert=" + adaptertest.NewCA(t).CertFile: "unknown authority",
	} {
		wantError(t, open(t, Config{URL: base + query}).Prepare(t.Context()), false, words)
	}
}
