package serve

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/url"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
	"github.com/appproxy-discovery/rollcall/adapters/metrics"
	"github.com/appproxy-discovery/rollcall/adapters/rest"
	"github.com/appproxy-discovery/rollcall/adapters/upstream"
	"github.com/appproxy-discovery/rollcall/adapters/webui"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/service"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph"
)

// upstreamHandler is nil without --upstream.
type upstreamHandler http.Handler

func (c *Coordinator) newUpstream(group *service.Group, log *slog.Logger) (upstreamHandler, error) {
	if c.Upstream == "" {
		return nil, nil
	}
	// A loop through another host name is refused later, when a request returns to the proxy.
	if target, err := url.Parse(c.Upstream); err == nil && target.Host == c.Listen {
		return nil, &domain.FieldError{Field: "upstream", Problem: "is our own address", Fix: "name Backend.AI's coordinator"}
	}
	proxy, err := upstream.New(log, c.Upstream)
	if err != nil {
		return nil, err
	}
	group.Close(proxy)
	return proxy, nil
}

func (c *Coordinator) newHandler(coordinator *application.Coordinator, guard *access.Guard, upstream upstreamHandler, log *slog.Logger) http.Handler {
	return httpserver.NewHandler(httpserver.Routes{
		Guard: guard,
		GraphQL: graph.NewHandler(coordinator, graph.Config{
			Authenticate: guard.AuthenticateRequest, Log: log, ClientTimeout: c.SubscriberTimeout,
			MaxSubscriptions: c.MaxSubscriptions, MaxSubscriptionsPerConnection: c.MaxSubscriptionsPerConnection,
		}),
		REST:             rest.NewHandler(coordinator, rest.Config{Guard: guard, TrustedProxies: prefixesOf(c.TrustedProxy), Upstream: upstream, Log: log}),
		Metrics:          metrics.NewHandler(coordinator),
		ServiceDiscovery: metrics.NewDiscoveryHandler(coordinator),
		UI:               webui.NewHandler(),
		Ready:            func(ctx context.Context) error { return errors.Join(coordinator.Ready(ctx), coordinator.Writable()) },
	})
}

// checkListeners asks for the handler so that every other flag is checked first.
func (c *Coordinator) checkListeners(guard *access.Guard, _ http.Handler) error {
	if c.PprofListen != "" {
		if thisMachine, err := access.New(access.Config{}); err != nil || thisMachine.CheckListen(c.PprofListen) != nil {
			return &domain.FieldError{Field: "pprof-listen", Problem: "is not a loopback host and port", Fix: "write 127.0.0.1:6060"}
		}
	}
	return guard.CheckListen(c.Listen)
}

func (c *Coordinator) newServer(guard *access.Guard, handler http.Handler, log *slog.Logger) (*httpserver.Server, error) {
	return httpserver.Listen(httpserver.Config{
		Listen: c.Listen, Guard: guard, CertFile: c.TLSCert, KeyFile: c.TLSKey, ClientCAFile: c.TLSClientCA, Log: log,
	}, handler)
}

func runServer(group *service.Group, server *httpserver.Server, log *slog.Logger) {
	log.Info("listening", "url", server.URL(), "version", cli.Version())
	group.Go(server.Run)
}

func (c *Coordinator) runProfiler(group *service.Group, log *slog.Logger) error {
	if c.PprofListen == "" {
		return nil
	}
	thisMachine, err := access.New(access.Config{})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server, err := httpserver.Listen(httpserver.Config{Listen: c.PprofListen, Guard: thisMachine, Log: log}, thisMachine.Admit(mux))
	if err != nil {
		return err
	}
	log.Info("serving the profiler", "url", server.URL()+"/debug/pprof/")
	group.Go(server.Run)
	return nil
}
