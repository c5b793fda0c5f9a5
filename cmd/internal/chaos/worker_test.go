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
	rig      *rig
	storeURL string
	config   application.AnnouncerConfig
	// stop is nil while the worker is down.
	stop    func(crash bool)
	running sync.WaitGroup
}

func (r *rig) newWorker(authority, storeURL string) *worker {
	w := &worker{rig: r, storeURL: storeURL, config: application.AnnouncerConfig{
		Heartbeat: r.heartbeat, TTL: r.ttl, Log: slog.New(slog.DiscardHandler), Record: harness.SampleRecord(authority),
	}}
	if storeURL == directly {
		w.config.Coordinators = r.registrars()
		if authority[len(authority)-1]%2 == 0 { // each coordinator gets half
			slices.Reverse(w.config.Coordinators)
		}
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

type store interface {
	ports.Announcer
	io.Closer
}

func (r *rig) connect(url string, log *slog.Logger) (s store) {
	var err error
	if strings.HasPrefix(url, "etcd") {
		s, err = etcd.NewAnnouncer(url, domain.DefaultServiceGroup, log)
	} else {
		s, err = redis.NewAnnouncer(url, domain.DefaultServiceGroup, log)
	}
	must(r.t, err)
	return s
}

// start runs a new instance.
func (w *worker) start() {
	disconnect := func() {}
	if w.storeURL != directly {
		store := w.rig.connect(w.storeURL, w.config.Log)
		w.config.Stores, disconnect = []ports.Announcer{store}, sync.OnceFunc(func() { store.Close() })
	}
	announcer, err := application.NewAnnouncer(w.config)
	must(w.rig.t, err)
	ctx, stop := context.WithCancelCause(context.Background())
	w.stop = func(crash bool) {
		if crash {
			disconnect() // or handing over would drop the claim to a keepalive
			stop(application.ErrHandOver)
		}
		stop(nil)
	}
	w.running.Go(func() {
		defer disconnect()
		if err := announcer.Run(ctx); err != nil {
			w.rig.t.Error(err)
		}
	})
}

func (w *worker) leave() { w.end(false) }

// crash says no goodbye.
func (w *worker) crash() { w.end(true) }

func (w *worker) end(crash bool) {
	if w.stop != nil {
		w.stop(crash)
		w.stop = nil
	}
}
