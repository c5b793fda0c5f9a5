// Package pgtest runs PostgreSQL 15 or later for tests. It is not a stable API.
//
// A server takes about a second to start and a database far less, so subtests
// should share a [Server] and each take a [Server.NewDatabase].
package pgtest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// Password is the superuser's.
const Password = "pg-s3cret"

const (
	superuser = "postgres"
	// account runs the servers when we are root, which they refuse.
	account = "nobody"
)

var programDirs = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin", "/usr/sbin"}

// Server is a running PostgreSQL. Its embedded Database starts empty.
type Server struct {
	Database

	t         testing.TB
	dir       string
	settings  []string
	process   *adaptertest.Process
	databases atomic.Int64
}

// Option changes how a server starts.
type Option func(*Server)

// Durable keeps fsync on, as a benchmark must.
func Durable() Option {
	return func(s *Server) {
		s.settings = append(s.settings, "fsync=on", "full_page_writes=on", "shared_buffers=256MB")
	}
}

// RequireTLS has the server demand TLS, and from every client a certificate of
// ca's whose common name is its role.
func RequireTLS(ca *adaptertest.CA) Option {
	return func(s *Server) {
		server, client := ca.Issue("server"), ca.Issue(superuser)
		for setting, file := range map[string]string{"ssl_ca_file": ca.CertFile, "ssl_cert_file": server.CertFile, "ssl_key_file": server.KeyFile} {
			content, err := os.ReadFile(file)
			must(s.t, err)
			s.settings = append(s.settings, setting+"="+writeFile(s.t, s.dir, setting, string(content)))
		}
		s.settings = append(s.settings, "ssl=on", "hba_file="+writeFile(s.t, s.dir, "hba", "hostssl all all 127.0.0.1/32 cert\n"))
		s.url.RawQuery = url.Values{
			"sslmode": {"verify-full"}, "sslrootcert": {ca.CertFile}, "sslcert": {client.CertFile}, "sslkey": {client.KeyFile},
		}.Encode()
	}
}

// Start returns once the server answers.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	initdb := adaptertest.Program(t, "initdb", programDirs...)
	port := strconv.Itoa(adaptertest.FreePort(t))
	s := &Server{t: t, dir: adaptertest.TempDirFor(t, account), settings: []string{
		"port=" + port, "listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300",
		"fsync=off", "full_page_writes=off", "shared_buffers=32MB", "dynamic_shared_memory_type=mmap",
	}}
	s.url = url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, Password),
		Host: net.JoinHostPort("127.0.0.1", port), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	for _, option := range options {
		option(s)
	}
	// The collation is not bytewise, like most in production. MD5 logins are cheap.
	setup := adaptertest.StartProcess(t, adaptertest.Command{Path: initdb, User: account, Dir: s.dir, Args: []string{
		"--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US",
		"--username=" + superuser, "--auth=md5", "--pwfile=" + writeFile(t, s.dir, "password", Password),
	}})
	if status := setup.Wait(); status != 0 {
		t.Fatalf("initdb ended with status %d", status)
	}
	s.Restart()
	return s
}

// Stop ends every connection and the server, and keeps the data.
func (s *Server) Stop() {
	s.t.Helper()
	if s.process != nil {
		s.process.Signal(syscall.SIGINT)
		s.process.Wait()
	}
}

// Restart stops the server if it runs, and starts it at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	args := []string{"-D", "data"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	s.process = adaptertest.StartProcess(s.t, adaptertest.Command{
		Path: adaptertest.Program(s.t, "postgres", programDirs...), Args: args, Dir: s.dir, User: account, StopSignal: syscall.SIGQUIT,
	})
	s.process.Await("PostgreSQL to answer", s.answers)
}

// NewDatabase creates an empty database, which lasts as long as the server.
func (s *Server) NewDatabase(t testing.TB) Database {
	t.Helper()
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	s.Exec(t, "CREATE DATABASE "+name)
	d := s.Database
	d.url.Path = "/" + name
	return d
}

// Database is one database of a [Server], as one role reaches it.
type Database struct{ url url.URL }

// URL holds the password.
func (d Database) URL() string { return d.url.String() }

// Addr is the host:port in the URL.
func (d Database) Addr() string { return d.url.Host }

// Via is the same database at another address, such as a proxy's.
func (d Database) Via(addr string) Database {
	d.url.Host = addr
	return d
}

// As is the same database for another role.
func (d Database) As(role, password string) Database {
	d.url.User = url.UserPassword(role, password)
	return d
}

// Connect opens a connection that closes with the test.
func (d Database) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), d.URL())
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// Exec runs one statement with arguments, or any number without.
func (d Database) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	conn := d.Connect(t)
	defer conn.Close(t.Context())
	_, err := conn.Exec(t.Context(), sql, args...)
	must(t, err)
}

// Text returns the one value that a query selects, as text; empty for NULL.
func (d Database) Text(t testing.TB, query string, args ...any) string {
	t.Helper()
	conn := d.Connect(t)
	defer conn.Close(t.Context())
	var text string
	must(t, conn.QueryRow(t.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&text))
	return text
}

// Dump returns what pg_dump makes of the database.
func (d Database) Dump(t testing.TB) string {
	t.Helper()
	dump, err := exec.CommandContext(t.Context(), adaptertest.Program(t, "pg_dump", programDirs...), "--dbname="+d.URL()).CombinedOutput()
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, dump)
	}
	return string(dump)
}

// CountWrites returns how many rows, in any table, are inserted or updated while
// during runs. A row that is written twice counts once.
func (d Database) CountWrites(t testing.TB, during func()) (rows int) {
	t.Helper()
	ctx, conn := t.Context(), d.Connect(t)
	var since string
	must(t, conn.QueryRow(ctx, "SELECT pg_current_xact_id()::xid::text").Scan(&since))
	during()
	var tables []string
	must(t, conn.QueryRow(ctx, "SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables))
	for _, table := range tables {
		var count int
		must(t, conn.QueryRow(ctx, fmt.Sprintf("SELECT count(*) FROM %s WHERE age(xmin) < age('%s'::xid)", table, since)).Scan(&count))
		rows += count
	}
	return rows
}

func (d Database) answers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), adaptertest.Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.URL())
	return err == nil && conn.Close(ctx) == nil
}

// writeFile makes a private file that belongs to the owner of dir.
func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	info, err := os.Stat(dir)
	must(t, err)
	must(t, os.Chown(path, int(info.Sys().(*syscall.Stat_t).Uid), -1))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
