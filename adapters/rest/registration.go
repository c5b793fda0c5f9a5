package rest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

func (a *api) register(w http.ResponseWriter, r *http.Request) error {
	a.markDeprecated(w)
	body, err := workerapi.ReadBody(w, r)
	if err != nil {
		return err
	}
	instanceID, err := a.instanceID(r)
	if err != nil {
		return err
	}
	record, err := workerapi.ParseRegistration(body, instanceID)
	if err != nil {
		return err
	}
	worker, err := a.coordinator.Register(r.Context(), record)
	if err != nil {
		return err
	}
	return a.replyWithWorker(w, r, worker)
}

func (a *api) heartbeat(w http.ResponseWriter, r *http.Request) error {
	worker, err := a.forInstance(w, r, a.coordinator.Heartbeat)
	if err != nil {
		return err
	}
	return a.replyWithWorker(w, r, worker)
}

func (a *api) deregister(w http.ResponseWriter, r *http.Request) error {
	reason := domain.WithdrawalReason(r.Header.Get(workerapi.ReasonHeader))
	_, err := a.forInstance(w, r, func(ctx context.Context, workerID uuid.UUID, instanceID string) (domain.Worker, error) {
		return a.coordinator.DeregisterFor(ctx, workerID, instanceID, reason)
	})
	if err != nil {
		return err
	}
	workerapi.Reply(w, http.StatusOK, workerapi.Success{Success: true, Reason: reason})
	return nil
}

type instanceAction func(ctx context.Context, workerID uuid.UUID, instanceID string) (domain.Worker, error)

func (a *api) forInstance(w http.ResponseWriter, r *http.Request, act instanceAction) (domain.Worker, error) {
	a.markDeprecated(w)
	workerID, err := workerapi.PathID(r)
	if err != nil {
		return domain.Worker{}, err
	}
	instanceID, err := a.instanceID(r)
	if err != nil {
		return domain.Worker{}, err
	}
	return act(r.Context(), workerID, instanceID)
}

// markDeprecated sets RFC 9745's header. The date that it needs is when this
// process started in that phase.
func (a *api) markDeprecated(w http.ResponseWriter) {
	if a.coordinator.DirectPhase() == domain.DirectDeprecated {
		w.Header().Set("Deprecation", fmt.Sprintf("@%d", a.startedAt.Unix()))
	}
}
