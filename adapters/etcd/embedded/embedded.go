// Package embedded runs a real, single-member etcd inside this process, for
// development. It has no authentication, so it listens on loopback only. It
// logs nothing, and compacts its own history.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Config says where a [Server] lives.
type Config struct {
	// Dir holds the data. It is made if need be.
	Dir string
	// Listen is a loopback host:port. Port 0 takes any free one.
	Listen string
}

// Server is a running etcd.
type Server struct {
	addr  string
	close func() error
}

// Start returns once the server answers. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	if err := checkLoopback(config.Listen); err != nil {
		return nil, err
	}
	lock, err := lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	settings := settingsOf(config)
	serving := make(chan *grpc.Server, 1)
	settings.ServiceRegister = func(rpc *grpc.Server) { serving <- rpc }

	etcd, err := embed.StartEtcd(settings)
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%s is taken: stop what listens there, or choose another port: %w", config.Listen, syscall.EADDRINUSE)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start embedded etcd: %w", err), lock.Close())
	}
	select {
	case rpc := <-serving:
		return &Server{
			addr: etcd.Clients[0].Addr().String(),
			close: sync.OnceValue(func() error {
				rpc.Stop() // or else etcd waits several seconds for each watch to end
				etcd.Close()
				return lock.Close()
			}),
		}, nil
	case err = <-etcd.Err():
	case <-ctx.Done():
		err = ctx.Err()
	}
	etcd.Server.Stop() // releases what waits for it to be ready
	etcd.Close()
	return nil, errors.Join(fmt.Errorf("start embedded etcd: %w", err), lock.Close())
}

// URL is the server's discovery URL.
func (s *Server) URL() string { return "etcd://" + s.addr }

// Close stops the server and keeps its data. Repeating it is harmless.
func (s *Server) Close() error { return s.close() }

func settingsOf(config Config) *embed.Config {
	settings := embed.NewConfig()
	settings.Dir = config.Dir
	settings.ListenClientUrls = []url.URL{{Scheme: "http", Host: config.Listen}}
	settings.AdvertiseClientUrls = settings.ListenClientUrls
	settings.ListenPeerUrls = nil // a lone member needs no second port
	settings.EnableGRPCGateway = false
	settings.TickMs, settings.ElectionMs = 50, 500 // allows leases of one second
	settings.AutoCompactionMode, settings.AutoCompactionRetention = embed.CompactorModePeriodic, "10m"
	settings.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return settings
}

func checkLoopback(listen string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return &domain.FieldError{
			Field:   "etcd-listen",
			Problem: domain.Excerpt(listen) + " is not a loopback host and port",
			Fix:     "embedded etcd has no authentication, so use an address such as 127.0.0.1:2379",
		}
	}
	return nil
}

// lockDir fails where etcd itself would wait for ever.
func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make etcd's data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock etcd's data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another etcd uses %s: stop it, or choose another data directory", dir)
	}
	return lock, nil
}
