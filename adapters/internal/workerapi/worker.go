package workerapi

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

const maxPort = 65535

// Time is written as Backend.AI does: in UTC, to the microsecond.
type Time time.Time

func (t Time) MarshalText() ([]byte, error) {
	return time.Time(t).UTC().AppendFormat(nil, "2006-01-02T15:04:05.000000Z"), nil
}

// WorkerState is what a reply has beside the authority and the spec.
type WorkerState struct {
	ID             uuid.UUID `json:"id"`
	CreatedAt      Time      `json:"created_at"`
	UpdatedAt      Time      `json:"updated_at"`
	AvailableSlots int       `json:"available_slots" doc:"-1 means unlimited."`
	OccupiedSlots  int       `json:"occupied_slots"`
	Nodes          int       `json:"nodes" doc:"Live instances."`
	Slots          []Slot    `json:"slots,omitzero" doc:"Every port of the range, or the subdomains in use. Left out with Prefer: return=minimal."`

	// The rest is ours.
	Status           domain.Status   `json:"status"`
	DiscoverySources []domain.Source `json:"discovery_sources" doc:"Sources that vouch for it now; for a LOST worker, those that last did."`
	Cordoned         bool            `json:"cordoned" doc:"An operator has asked that it get no new apps."`
}

// NewWorker returns the reply to a PUT, a PATCH or a GET. Nil slots are left out.
func NewWorker(w domain.Worker, slots []Slot) json.RawMessage {
	return withSpec(w.Authority, &w.Spec, true, WorkerState{
		ID:               w.ID,
		CreatedAt:        Time(w.CreatedAt),
		UpdatedAt:        Time(w.UpdatedAt),
		AvailableSlots:   w.Spec.AvailableSlots(),
		OccupiedSlots:    w.OccupiedSlots,
		Nodes:            w.Nodes,
		Slots:            slots,
		Status:           w.Status,
		DiscoverySources: append([]domain.Source{}, w.Sources...),
		Cordoned:         w.Cordon != nil,
	})
}

type Slot struct {
	FrontendMode string     `json:"frontend_mode" as:"FrontendMode"`
	InUse        bool       `json:"in_use"`
	Port         *int       `json:"port" as:"port"`
	Subdomain    *string    `json:"subdomain"`
	CircuitID    *uuid.UUID `json:"circuit_id"`
}

// Slots lists every port of a range, but only the subdomains that are in use.
func Slots(spec domain.Spec, circuits []domain.Circuit) []Slot {
	slots, mode := []Slot{}, spec.FrontendMode.Wire()
	if spec.FrontendMode == domain.WildcardMode {
		for _, circuit := range circuits {
			slots = append(slots, Slot{FrontendMode: mode, InUse: true, Subdomain: circuit.Subdomain, CircuitID: &circuit.ID})
		}
		return slots
	}
	occupants := make(map[int]*uuid.UUID, len(circuits))
	for _, circuit := range circuits {
		if circuit.Port != nil {
			occupants[*circuit.Port] = &circuit.ID
		}
	}
	// A row that Backend.AI wrote can hold any two numbers.
	for port := max(spec.PortRange.Start, 1); port <= min(spec.PortRange.End, maxPort); port++ {
		slots = append(slots, Slot{FrontendMode: mode, InUse: occupants[port] != nil, Port: new(port), CircuitID: occupants[port]})
	}
	return slots
}
