package bridge

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

func (b *Bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := b.config.Guard.AuthorizeSecret(r); err != nil {
		workerapi.ProblemOf(err).Write(w)
		return
	}
	b.noteSecret(r)
	b.routes.ServeHTTP(w, r)
}

func (b *Bridge) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				workerapi.ProblemOf(err).Write(w)
			}
		})
	}
	// Passed on, these three would make Backend.AI's coordinator time the worker
	// out, so they stop here even when they name another worker.
	handle("PUT /api/worker", b.register)
	handle("PATCH /api/worker/{id}", b.heartbeat)
	handle("DELETE /api/worker/{id}", b.deregister)

	handle("GET /api/worker/{id}/circuits", b.circuits)
	handle("GET /api/worker/{id}", b.get)
	handle("/", b.forward)
	return mux
}

func (b *Bridge) register(w http.ResponseWriter, r *http.Request) error {
	record, err := b.readRegistration(w, r)
	if err != nil {
		b.log.Error("the worker's registration is refused", "error", err)
		return err
	}
	b.log.Info("the worker is starting", "authority", record.Authority)
	replyWithWorker(w, b.update(func(s *state) { s.start(record, time.Now()) }))
	wake(b.restarted)
	return nil
}

func (b *Bridge) readRegistration(w http.ResponseWriter, r *http.Request) (domain.Record, error) {
	body, err := workerapi.ReadBody(w, r)
	if err != nil {
		return domain.Record{}, err
	}
	record, err := parseRegistration(body)
	if err == nil {
		_, err = b.newAnnouncer(record) // our own filters may tip it over a limit
	}
	return record, err
}

func (b *Bridge) heartbeat(w http.ResponseWriter, r *http.Request) error {
	current, err := b.updateNamed(r, func(s *state) { s.hear(time.Now()) })
	switch {
	case err != nil:
		return err
	case current.Misled:
		// The worker logs the failure, where its operator may be looking.
		workerapi.Conflict.With(restartAdvice).Write(w)
	default:
		replyWithWorker(w, current)
	}
	return nil
}

func (b *Bridge) deregister(w http.ResponseWriter, r *http.Request) error {
	current, err := b.updateNamed(r, (*state).stop)
	if err != nil {
		return err
	}
	b.log.Info("the worker has stopped", "authority", current.authority())
	workerapi.Reply(w, http.StatusOK, workerapi.Success{Success: true})
	return nil
}

// updateNamed is update, if the request's path names our worker.
func (b *Bridge) updateNamed(r *http.Request, change func(*state)) (state, error) {
	id, err := workerapi.PathID(r)
	if err != nil {
		return state{}, err
	}
	err = domain.ErrNotFound
	current := b.update(func(s *state) {
		if s.names(id) {
			err = nil
			change(s)
		}
	})
	return current, err
}

func (b *Bridge) get(w http.ResponseWriter, r *http.Request) error {
	id, err := workerapi.PathID(r)
	if err != nil {
		return err
	}
	if current := b.snapshot(); current.names(id) {
		if current.TrueID == uuid.Nil {
			replyWithWorker(w, current)
			return nil
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/api/worker/"+current.TrueID.String(), ""
	}
	return b.forward(w, r)
}

func (b *Bridge) forward(w http.ResponseWriter, r *http.Request) error {
	b.proxy.ServeHTTP(w, r)
	return nil
}

// replyWithWorker answers from what the bridge knows, without a coordinator.
func replyWithWorker(w http.ResponseWriter, s state) {
	var circuits []domain.Circuit
	if s.Copy != nil {
		for _, c := range s.Copy.Circuits {
			circuits = append(circuits, domain.Circuit{ID: c.ID, Port: workerapi.OrNull(c.Port), Subdomain: workerapi.OrNull(c.Subdomain)})
		}
	}
	worker := domain.Worker{
		ID: s.GivenID, Authority: s.authority(), Spec: s.Worker.Spec, Status: domain.Lost,
		OccupiedSlots: len(circuits), CreatedAt: s.StartedAt, UpdatedAt: s.HeardAt,
	}
	if s.InstanceID != "" {
		worker.Status, worker.Nodes = domain.Alive, 1
	}
	workerapi.Reply(w, http.StatusOK, workerapi.NewWorker(worker, workerapi.Slots(worker.Spec, circuits)))
}
