// Package redistest starts Redis, Valkey, Sentinel and Cluster for rollcall's
// own tests, or skips the test. It is not a stable API.
package redistest

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// Valkey is the [Options.Program] of Valkey.
const Valkey = "valkey-server"

// Options describe servers. The zero value is an open Redis.
type Options struct {
	// Program defaults to redis-server.
	Program string
	// IP is where it listens, by default on loopback.
	IP string
	// Password is the default user's.
	Password string
	// CA, if set, makes servers speak only TLS and demand client certificates.
	CA *adaptertest.CA
	// Config holds further lines of redis.conf, such as "user alice on >secret ~* +get".
	Config []string
}

// Server is one process. A restart replaces its Process.
type Server struct {
	*adaptertest.Process

	t       testing.TB
	options Options
	port    string
	dir     string
	args    []string
	client  *goredis.Client
}

// Start returns an open Redis that answers.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartWith(t, Options{})
}

// StartWith returns a server that answers.
func StartWith(t testing.TB, options Options) *Server {
	t.Helper()
	return start(t, options, nil)
}

func start(t testing.TB, options Options, config []string, args ...string) *Server {
	t.Helper()
	logging.Disable()
	options.IP = cmp.Or(options.IP, "127.0.0.1")
	s := &Server{t: t, options: options, port: strconv.Itoa(adaptertest.FreePort(t)), dir: t.TempDir()}
	file := filepath.Join(s.dir, "redis.conf")
	lines := slices.Concat(s.baseConfig(), config, options.Config)
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = append([]string{file}, args...)

	client := &goredis.Options{Addr: s.Addr(), Password: options.Password, DialerRetries: 1, ReadTimeout: adaptertest.Patience}
	if options.CA != nil {
		client.TLSConfig = options.CA.ClientConfig("admin")
	}
	s.client = goredis.NewClient(client)
	t.Cleanup(func() { s.client.Close() })
	s.Restart()
	return s
}

func (s *Server) baseConfig() []string {
	lines := []string{"bind " + s.options.IP, "protected-mode no", "dir " + strconv.Quote(s.dir), `save ""`, "repl-diskless-sync-delay 0"}
	if password := s.options.Password; password != "" {
		lines = append(lines, "requirepass "+strconv.Quote(password), "masterauth "+strconv.Quote(password))
	}
	ca := s.options.CA
	if ca == nil {
		return append(lines, "port "+s.port)
	}
	pair := ca.Issue("redis")
	return append(lines, "port 0", "tls-port "+s.port, "tls-replication yes", "tls-cluster yes",
		"tls-cert-file "+strconv.Quote(pair.CertFile), "tls-key-file "+strconv.Quote(pair.KeyFile),
		"tls-ca-cert-file "+strconv.Quote(ca.CertFile))
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return s.options.IP + ":" + s.port }

// URL is the discovery URL of database 0.
func (s *Server) URL() string { return s.options.url("", []*Server{s}, "/0") }

// Client is connected to database 0 as the default user. It survives restarts.
func (s *Server) Client() *goredis.Client { return s.client }

// Do sends a command that must succeed.
func (s *Server) Do(args ...any) any {
	s.t.Helper()
	reply, err := s.client.Do(context.Background(), args...).Result()
	if err != nil {
		s.t.Fatalf("redis %v: %v", args, err)
	}
	return reply
}

// Stop saves the data and ends the server. Kill ends it without saving.
func (s *Server) Stop() {
	s.t.Helper()
	if s.Process != nil && !s.Exited() {
		s.Resume()
		s.Do("SAVE")
		s.Kill()
	}
}

// Restart starts the server on its saved data and port, stopping it first if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	program := adaptertest.Program(s.t, cmp.Or(s.options.Program, "redis-server"))
	s.Process = adaptertest.StartProcess(s.t, adaptertest.Command{Path: program, Args: s.args})
	s.Await("redis to answer", func() bool {
		conn, err := net.Dial("tcp", s.Addr()) // failed dials would make the client back off
		return err == nil && conn.Close() == nil && s.client.Ping(context.Background()).Err() == nil
	})
}

// RestartEmpty is Restart without the data.
func (s *Server) RestartEmpty() {
	s.t.Helper()
	s.Kill()
	if err := os.RemoveAll(filepath.Join(s.dir, "dump.rdb")); err != nil {
		s.t.Fatal(err)
	}
	s.Restart()
}

// says reports whether the reply to a command holds text.
func (s *Server) says(text string, args ...any) bool {
	reply, err := s.client.Do(context.Background(), args...).Text()
	return err == nil && strings.Contains(reply, text)
}

func (o Options) url(topology string, servers []*Server, path string) string {
	var hosts []string
	for _, s := range servers {
		hosts = append(hosts, s.Addr())
	}
	u := url.URL{Scheme: "redis" + topology, Host: strings.Join(hosts, ","), Path: path}
	if o.Password != "" {
		u.User = url.UserPassword("", o.Password)
	}
	if o.CA != nil {
		u.Scheme, u.RawQuery = "rediss"+topology, o.CA.Query("client").Encode()
	}
	return u.String()
}
