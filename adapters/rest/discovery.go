package rest

import (
	"net/http"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

type discoveryStatus struct {
	Health             domain.Health      `json:"health"`
	ServiceGroup       string             `json:"service_group"`
	Backends           []backendStatus    `json:"backends"`
	AliveWorkers       int                `json:"alive_workers"`
	LostWorkers        int                `json:"lost_workers"`
	UnexpectedlyLost   int                `json:"unexpectedly_lost_workers" doc:"Those of lost_workers with no sign of a planned stop."`
	HeldWorkers        int                `json:"held_workers" doc:"Kept ALIVE because a registry is in doubt, or most of the fleet fell silent together."`
	DirectOnlyWorkers  int                `json:"direct_only_workers" doc:"Would be LOST without direct registration."`
	DirectRegistration domain.DirectPhase `json:"direct_registration"`
	RejectedRecords    []rejectedRecord   `json:"rejected_records" doc:"At most 1,000."`
	RejectedCount      int                `json:"rejected_count"`
	BareRecords        []bareRecord       `json:"bare_records" doc:"At most 1,000."`
	BareCount          int                `json:"bare_count"`
	LastSyncAt         *workerapi.Time    `json:"last_sync_at"`
	DatabaseError      *string            `json:"database_error"`
	WriteError         *string            `json:"write_error" doc:"Why changes cannot be saved now."`
	StaleReason        *string            `json:"stale_reason" doc:"Which of the coordinators' own work fails or has stalled."`
	WebhookErrors      []webhookError     `json:"webhook_errors" doc:"The webhooks that are failing to take an event."`
}

type webhookError struct {
	Webhook     string         `json:"webhook"`
	EventCursor string         `json:"event_cursor"`
	Error       string         `json:"error"`
	Since       workerapi.Time `json:"since"`
}

type backendStatus struct {
	Source        domain.Source   `json:"source"`
	Address       string          `json:"address" doc:"Without credentials."`
	Health        domain.Health   `json:"health"`
	Records       int             `json:"records"`
	LastSuccessAt *workerapi.Time `json:"last_success_at"`
	LastError     *string         `json:"last_error"`
	FailingSince  *workerapi.Time `json:"failing_since"`
	HoldUntil     *workerapi.Time `json:"hold_until"`
	HoldReason    *string         `json:"hold_reason"`
}

type rejectedRecord struct {
	Source    domain.Source `json:"source"`
	Key       string        `json:"key"`
	Authority *string       `json:"authority"`
	Field     *string       `json:"field"`
	Reason    string        `json:"reason"`
}

type bareRecord struct {
	Source    domain.Source `json:"source"`
	Key       string        `json:"key"`
	Authority string        `json:"authority"`
	Advice    string        `json:"advice"`
}

type refreshResult struct {
	Added     int             `json:"added"`
	Updated   int             `json:"updated"`
	Recovered int             `json:"recovered"`
	Lost      int             `json:"lost"`
	Status    discoveryStatus `json:"status"`
}

func (a *api) status(w http.ResponseWriter, r *http.Request) error {
	workerapi.Reply(w, http.StatusOK, newDiscoveryStatus(a.coordinator.Status(r.Context())))
	return nil
}

func (a *api) refresh(w http.ResponseWriter, r *http.Request) error {
	force, err := forced(w, r)
	if err != nil {
		return err
	}
	grant, err := a.Guard.AuthenticateRequest(r)
	if err != nil {
		return err
	}
	tally, err := a.coordinator.Refresh(application.WithActor(r.Context(), grant.Actor), force)
	if err != nil {
		return err
	}
	status := newDiscoveryStatus(a.coordinator.Status(r.Context()))
	workerapi.Reply(w, http.StatusOK, refreshResult{tally.Added, tally.Updated, tally.Recovered, tally.Lost, status})
	return nil
}

// forced reads force from the query or, failing that, from the body.
func forced(w http.ResponseWriter, r *http.Request) (bool, error) {
	options := loose.Document(loose.From(map[string]any{"force": r.URL.Query().Get("force")}))
	if !r.URL.Query().Has("force") {
		body, err := workerapi.ReadBody(w, r)
		if err != nil {
			return false, err
		}
		if options, err = workerapi.ParseObject(body); err != nil {
			return false, err
		}
	}
	force := options.Get("force").Bool()
	return force, options.Err()
}

func newDiscoveryStatus(s domain.DiscoveryStatus) discoveryStatus {
	return discoveryStatus{
		Health:             s.Health,
		ServiceGroup:       s.ServiceGroup,
		Backends:           mapped(s.Backends, newBackendStatus),
		AliveWorkers:       s.Census.Alive,
		LostWorkers:        s.Census.Lost,
		UnexpectedlyLost:   s.Census.LostUnexpectedly,
		HeldWorkers:        s.HeldCount,
		DirectOnlyWorkers:  s.Census.DirectOnly,
		DirectRegistration: s.DirectPhase,
		RejectedRecords: mapped(s.Rejected, func(r domain.RejectedRecord) rejectedRecord {
			return rejectedRecord{r.Source, r.Key, workerapi.OrNull(r.Authority), workerapi.OrNull(r.Field), r.Reason}
		}),
		RejectedCount: s.RejectedCount,
		BareRecords: mapped(s.Bare, func(r domain.BareRecord) bareRecord {
			return bareRecord{r.Source, r.Key, r.Authority, r.Advice()}
		}),
		BareCount:     s.BareCount,
		LastSyncAt:    timeOrNull(s.LastSyncAt),
		DatabaseError: workerapi.OrNull(s.DatabaseError),
		WriteError:    workerapi.OrNull(s.WriteError),
		StaleReason:   workerapi.OrNull(s.StaleReason),
		WebhookErrors: mapped(s.SinkErrors, func(e domain.SinkError) webhookError {
			return webhookError{e.Sink, e.Event.String(), e.Error, workerapi.Time(e.Since)}
		}),
	}
}

func newBackendStatus(b domain.BackendStatus) backendStatus {
	return backendStatus{
		Source:        b.Source,
		Address:       b.Address,
		Health:        b.Health,
		Records:       b.Records,
		LastSuccessAt: timeOrNull(b.LastSuccessAt),
		LastError:     workerapi.OrNull(b.LastError),
		FailingSince:  timeOrNull(b.FailingSince),
		HoldUntil:     timeOrNull(b.HoldUntil),
		HoldReason:    workerapi.OrNull(b.HoldReason),
	}
}

func timeOrNull(t time.Time) *workerapi.Time {
	if t.IsZero() {
		return nil
	}
	return new(workerapi.Time(t))
}
