package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
)

const (
	// A request is at most 1 MiB, which even a poor link carries in half a minute.
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	// responseTimeout outlasts a refresh of the largest fleet. Streams set their own.
	responseTimeout = 2 * time.Minute
	// idleTimeout outlasts the 90 s after which Go's clients close first.
	idleTimeout = 2 * time.Minute
	// defaultShutdownTimeout leaves time for the rest of a stop, within Docker's 10 s.
	defaultShutdownTimeout = 3 * time.Second

	maxHeaderBytes = 64 << 10
)

// Config describes a listener.
type Config struct {
	// Listen is a host and port. Port 0 picks a free one.
	Listen string
	// Guard is required. It refuses other addresses than loopback without a secret.
	Guard *access.Guard
	// CertFile and KeyFile, in PEM, turn TLS on. With ClientCAFile every client
	// must show a certificate that one of its authorities signed. Each new
	// connection gets the files as they are then, or as they last were usable.
	CertFile, KeyFile, ClientCAFile string
	// ShutdownTimeout is how long requests may take to finish at a stop; zero means 3 s.
	ShutdownTimeout time.Duration
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// Server is a bound listener.
type Server struct {
	listener        net.Listener
	tls             *tls.Config
	guard           *access.Guard
	handler         http.Handler
	shutdownTimeout time.Duration
	log             *slog.Logger
}

// Listen binds the address, so that a port in use is reported at once. Clients
// wait until [Server.Run]. A bad config is a *domain.FieldError.
func Listen(config Config, handler http.Handler) (*Server, error) {
	if err := config.Guard.CheckListen(config.Listen); err != nil {
		return nil, err
	}
	tlsConfig, err := loadTLS(config)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	return &Server{
		listener:        listener,
		tls:             tlsConfig,
		guard:           config.Guard,
		handler:         handler,
		shutdownTimeout: cmp.Or(config.ShutdownTimeout, defaultShutdownTimeout),
		log:             cmp.Or(config.Log, slog.Default()),
	}, nil
}

// URL is the scheme and the bound address, such as http://127.0.0.1:10200.
func (s *Server) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Close releases the address of a server that is not going to run.
func (s *Server) Close() error { return s.listener.Close() }

// Run serves until ctx ends. It then ends WebSockets and event streams, gives
// other requests the shutdown timeout to finish, and cuts off the rest.
func (s *Server) Run(ctx context.Context) error {
	streams, unused := newStreams(s.guard), &unusedConns{}
	server := &http.Server{
		Handler:           streams.track(s.handler),
		ConnState:         unused.track,
		TLSConfig:         s.tls,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      responseTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	// These run once the listener is closed, or the clients would come straight back.
	server.RegisterOnShutdown(streams.end)
	server.RegisterOnShutdown(unused.close)
	stopped := make(chan struct{})
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		defer close(stopped)
		s.shutdown(server, streams)
	})
	err := s.serve(server)
	stop()
	<-stopped
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serve HTTP: %w", err)
}

func (s *Server) serve(server *http.Server) error {
	if s.tls != nil {
		return server.ServeTLS(s.listener, "", "")
	}
	return server.Serve(s.listener)
}

func (s *Server) shutdown(server *http.Server, streams *streams) {
	ctx, cancel := context.WithTimeout(context.Background(), s.shutdownTimeout)
	defer cancel()
	if err := cmp.Or(server.Shutdown(ctx), streams.wait(ctx)); err != nil {
		s.log.Info("closing the connections that outlasted the shutdown timeout", "timeout", s.shutdownTimeout)
		_ = server.Close() // it can only fail on the listener, which is closed already
	}
}
