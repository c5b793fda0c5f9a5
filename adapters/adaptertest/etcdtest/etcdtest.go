// Package etcdtest starts etcd for rollcall's own tests: inside the test binary,
// which needs only Go, or as processes of the installed etcd. It is not a stable API.
package etcdtest

import (
	"context"
	"crypto/tls"
	"os"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/etcd/embedded"
)

// Server is an etcd inside the test binary.
type Server struct {
	t       testing.TB
	config  embedded.Config
	running *embedded.Server
}

// Start returns a server that answers.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, config: embedded.Config{Dir: t.TempDir(), Listen: adaptertest.FreeAddr(t)}}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return s.config.Listen }

// URL is the server's discovery URL, without a namespace.
func (s *Server) URL() string { return "etcd://" + s.Addr() }

// Client returns a new client, which ends with the server's test.
func (s *Server) Client() *clientv3.Client {
	s.t.Helper()
	return connect(s.t, []string{s.Addr()}, nil, "")
}

// Stop stops the server and keeps its data.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running != nil {
		must(s.t, s.running.Close())
	}
}

// Restart starts the server on its data and port, stopping it first if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), adaptertest.Patience)
	defer cancel()
	// A child that another test has just forked holds our port and lock until it execs.
	adaptertest.Eventually(s.t, "embedded etcd to start", func() bool {
		var err error
		if s.running, err = embedded.Start(ctx, s.config); err != nil {
			s.t.Log(err)
		}
		return err == nil
	})
}

// RestartEmpty is Restart without the data.
func (s *Server) RestartEmpty() {
	s.t.Helper()
	s.Stop()
	must(s.t, os.RemoveAll(s.config.Dir))
	s.Restart()
}

func connect(t testing.TB, addrs []string, tlsConfig *tls.Config, rootPassword string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: addrs, TLS: tlsConfig, Username: "root", Password: rootPassword, Logger: zap.NewNop(),
	})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
