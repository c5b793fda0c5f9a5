package chaos

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// directly stands for a store's URL in a worker that has none.
const directly = ""

// worker is the real announcer, with connections of its own. It has one path
// only, so that no fallback hides a fault.
type worker struct {
	rig    *rig
	config application.AnnouncerConfig
	// stop is nil while the worker is down.
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

func (r *rig) newWorker(authority, storeURL string) *worker {
	w := &worker{rig: r, config: application.AnnouncerConfig{
		Heartbeat: r.heartbeat, TTL: r.ttl, Log: slog.New(slog.DiscardHandler),
		Record: domain.Record{Authority: authority, Spec: domain.Spec{
			Hostname: authority + ".test", APIPort: 10201, Protocol: domain.HTTP, FrontendMode: domain.PortMode,
			PortRange: domain.PortRange{Start: 10205, End: 10300}, AcceptedTraffics: []domain.TrafficKind{domain.Interactive},
		}},
	}}
	if storeURL == directly {
		w.config.Coordinators = r.registrars()
		if authority[len(authority)-1]%2 == 0 { // each coordinator gets half
			slices.Reverse(w.config.Coordinators)
		}
	} else {
		w.config.Stores = []ports.Announcer{r.announcer(storeURL, w.config.Log)}
	}
	context.AfterFunc(r.t.Context(), w.crash) // all at once, and not one cleanup at a time
	r.t.Cleanup(w.running.Wait)
	return w
}

func (r *rig) registrars() (registrars []ports.Registrar) {
	for _, c := range r.coordinators {
		registrar, err := direct.NewRegistrar(c.URL, harness.Secret)
		must(r.t, err)
		registrars = append(registrars, registrar)
	}
	return registrars
}

func (r *rig) announcer(url string, log *slog.Logger) ports.Announcer {
	var store interface {
		ports.Announcer
		io.Closer
	}
	var err error
	if strings.HasPrefix(url, "etcd") {
		store, err = etcd.NewAnnouncer(url, domain.DefaultServiceGroup, log)
	} else {
		store, err = redis.NewAnnouncer(url, domain.DefaultServiceGroup, log)
	}
	must(r.t, err)
	r.t.Cleanup(func() { store.Close() })
	return store
}

// start runs a new instance.
func (w *worker) start() {
	announcer, err := application.NewAnnouncer(w.config)
	must(w.rig.t, err)
	ctx, stop := context.WithCancelCause(context.Background())
	w.stop = stop
	w.running.Go(func() {
		if err := announcer.Run(ctx); err != nil {
			w.rig.t.Error(err)
		}
	})
}

func (w *worker) leave() { w.end(nil) }

// crash says no goodbye.
func (w *worker) crash() { w.end(application.ErrHandOver) }

func (w *worker) end(cause error) {
	if w.stop != nil {
		w.stop(cause)
		w.stop = nil
	}
}
