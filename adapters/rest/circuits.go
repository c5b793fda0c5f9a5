package rest

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

type circuit struct {
	ID               uuid.UUID       `json:"id"`
	App              string          `json:"app"`
	Protocol         string          `json:"protocol" as:"Protocol"`
	Worker           uuid.UUID       `json:"worker"`
	AppMode          string          `json:"app_mode" as:"TrafficKind"`
	FrontendMode     string          `json:"frontend_mode" as:"FrontendMode"`
	Envs             json.RawMessage `json:"envs"`
	Arguments        *string         `json:"arguments"`
	OpenToPublic     bool            `json:"open_to_public"`
	AllowedClientIPs *string         `json:"allowed_client_ips"`
	Port             *int            `json:"port" as:"port"`
	Subdomain        *string         `json:"subdomain"`
	UserID           *uuid.UUID      `json:"user_id"`
	EndpointID       *uuid.UUID      `json:"endpoint_id"`
	RuntimeVariant   *string         `json:"runtime_variant"`
	RouteInfo        json.RawMessage `json:"route_info" as:"objects" doc:"As Backend.AI stored it."`
	SessionIDs       []uuid.UUID     `json:"session_ids"`
	CreatedAt        workerapi.Time  `json:"created_at"`
	UpdatedAt        workerapi.Time  `json:"updated_at"`
}

func (a *api) circuits(w http.ResponseWriter, r *http.Request) error {
	worker, err := a.workerInPath(r)
	if err != nil {
		return err
	}
	stored, err := a.coordinator.Circuits(r.Context(), []uuid.UUID{worker.ID})
	if err != nil {
		return err
	}
	workerapi.Reply(w, http.StatusOK, map[string][]circuit{"circuits": mapped(stored, newCircuit)})
	return nil
}

// newCircuit fills in the nulls that the database allows and a stock worker does not.
func newCircuit(c domain.Circuit) circuit {
	return circuit{
		ID:               c.ID,
		App:              *cmp.Or(c.App, new("")),
		Protocol:         c.Protocol.Wire(),
		Worker:           c.WorkerID,
		AppMode:          c.Traffic.Wire(),
		FrontendMode:     c.FrontendMode.Wire(),
		Envs:             notNull(c.Envs, "{}"),
		Arguments:        c.Arguments,
		OpenToPublic:     c.OpenToPublic,
		AllowedClientIPs: c.AllowedClientIPs,
		Port:             c.Port,
		Subdomain:        c.Subdomain,
		UserID:           c.UserID,
		EndpointID:       c.EndpointID,
		RuntimeVariant:   c.RuntimeVariant,
		RouteInfo:        notNull(c.RouteInfo, "[]"),
		SessionIDs:       append([]uuid.UUID{}, c.SessionIDs...),
		CreatedAt:        workerapi.Time(c.CreatedAt),
		UpdatedAt:        workerapi.Time(c.UpdatedAt),
	}
}

func notNull(value json.RawMessage, empty string) json.RawMessage {
	if len(value) == 0 || string(value) == "null" {
		return json.RawMessage(empty)
	}
	return value
}

// mapped never returns nil, which JSON would show as null.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
