package rest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

// listingPage bounds the workers, with their circuits, that a listing holds at once.
const listingPage = 500

func (a *api) get(w http.ResponseWriter, r *http.Request) error {
	worker, err := a.workerInPath(r)
	if err != nil {
		return err
	}
	return a.replyWithWorker(w, r, worker)
}

func (a *api) workerInPath(r *http.Request) (domain.Worker, error) {
	id, err := workerapi.PathID(r)
	if err != nil {
		return domain.Worker{}, err
	}
	return a.coordinator.WorkerByID(r.Context(), id)
}

func (a *api) replyWithWorker(w http.ResponseWriter, r *http.Request, worker domain.Worker) error {
	var slots []workerapi.Slot
	if !prefersMinimal(r) {
		circuits, err := a.coordinator.Circuits(r.Context(), []uuid.UUID{worker.ID})
		if err != nil {
			return err
		}
		slots = workerapi.Slots(worker.Spec, circuits)
	}
	workerapi.Reply(w, http.StatusOK, workerapi.NewWorker(worker, slots))
	return nil
}

func prefersMinimal(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Prefer"), workerapi.PreferMinimal)
}

func (a *api) list(w http.ResponseWriter, r *http.Request) error {
	return a.stream(w, r, `{"workers":[`, "]}", func(worker domain.Worker, circuits []domain.Circuit) any {
		if prefersMinimal(r) {
			return workerapi.NewWorker(worker, nil)
		}
		return workerapi.NewWorker(worker, workerapi.Slots(worker.Spec, circuits))
	})
}

func (a *api) listV1(w http.ResponseWriter, r *http.Request) error {
	return a.stream(w, r, "[", "]", newWorkerV1)
}

// stream writes the workers, in order of authority, between opening and closing.
func (a *api) stream(w http.ResponseWriter, r *http.Request, opening, closing string, item func(domain.Worker, []domain.Circuit) any) error {
	query := domain.WorkerQuery{Filter: domain.WorkerFilter{Authorities: r.URL.Query()["authority"]}, Limit: listingPage}
	for _, authority := range query.Filter.Authorities {
		if err := domain.ValidateAuthority(authority); err != nil {
			return err
		}
	}
	page, circuits, err := a.page(r, query)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", workerapi.ContentType)
	fmt.Fprint(w, opening)
	separator := ""
	for {
		for _, worker := range page.Workers {
			a.coordinator.YieldToChanges()
			fmt.Fprint(w, separator)
			if workerapi.Encode(w, item(worker, circuits[worker.ID])) != nil {
				return nil // the client has gone
			}
			separator, query.After = ",", new(worker.SortKey())
		}
		if !page.More {
			fmt.Fprintln(w, closing)
			return nil
		}
		if page, circuits, err = a.page(r, query); err != nil {
			// Status 200 is already sent, so only a broken connection tells the client that the listing is partial.
			a.Log.Warn("listing of workers cut short", "error", err)
			panic(http.ErrAbortHandler)
		}
	}
}

func (a *api) page(r *http.Request, query domain.WorkerQuery) (domain.WorkerPage, map[uuid.UUID][]domain.Circuit, error) {
	page, err := a.coordinator.Workers(r.Context(), query)
	if err != nil || len(page.Workers) == 0 {
		return page, nil, err
	}
	ids := make([]uuid.UUID, len(page.Workers))
	for i, worker := range page.Workers {
		ids[i] = worker.ID
	}
	circuits, err := a.coordinator.Circuits(r.Context(), ids)
	byWorker := map[uuid.UUID][]domain.Circuit{}
	for _, circuit := range circuits {
		byWorker[circuit.WorkerID] = append(byWorker[circuit.WorkerID], circuit)
	}
	return page, byWorker, err
}

// workerV1 is an item of Backend.AI's older listing.
type workerV1 struct {
	Authority      string         `json:"authority"`
	Endpoint       string         `json:"endpoint" doc:"URL of the worker's API."`
	TotalSlots     int            `json:"total_slots" doc:"-1 means unlimited."`
	PortsInUse     int            `json:"ports_in_use"`
	MinRange       *int           `json:"min_range" as:"port"`
	MaxRange       *int           `json:"max_range" as:"port"`
	WildcardDomain *string        `json:"wildcard_domain"`
	Created        workerapi.Time `json:"created"`
	Updated        workerapi.Time `json:"updated"`

	Status           domain.Status   `json:"status"`
	DiscoverySources []domain.Source `json:"discovery_sources" doc:"Sources that vouch for it now; for a LOST worker, those that last did."`
}

func newWorkerV1(w domain.Worker, circuits []domain.Circuit) any {
	return workerV1{
		Authority:        w.Authority,
		Endpoint:         endpoint(w.Spec),
		TotalSlots:       w.Spec.AvailableSlots(),
		PortsInUse:       len(circuits),
		MinRange:         workerapi.OrNull(w.Spec.PortRange.Start),
		MaxRange:         workerapi.OrNull(w.Spec.PortRange.End),
		WildcardDomain:   workerapi.OrNull(w.Spec.WildcardDomain),
		Created:          workerapi.Time(w.CreatedAt),
		Updated:          workerapi.Time(w.UpdatedAt),
		Status:           w.Status,
		DiscoverySources: append([]domain.Source{}, w.Sources...),
	}
}

func endpoint(spec domain.Spec) string {
	scheme, usualPort := "http://", ":80"
	if spec.TLSListen || spec.TLSAdvertised {
		scheme, usualPort = "https://", ":443"
	}
	return scheme + strings.TrimSuffix(spec.APIAddress(), usualPort)
}
