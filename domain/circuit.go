package domain

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

// Circuit is an app that Backend.AI's coordinator has placed on a worker. We
// only read circuits. Nil stands for SQL NULL.
type Circuit struct {
	ID           uuid.UUID
	WorkerID     uuid.UUID
	App          *string
	Protocol     Protocol
	Traffic      TrafficKind
	FrontendMode FrontendMode
	Port         *int
	Subdomain    *string

	Arguments        *string
	OpenToPublic     bool
	AllowedClientIPs *string
	UserID           *uuid.UUID
	EndpointID       *uuid.UUID
	RuntimeVariant   *string
	SessionIDs       []uuid.UUID
	// Envs and RouteInfo are Backend.AI's own JSON, passed on as stored.
	Envs      json.RawMessage
	RouteInfo json.RawMessage

	CreatedAt, UpdatedAt time.Time
}
