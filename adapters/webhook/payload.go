package webhook

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/domain"
)

// payload holds only the event, so that every attempt has the same body.
type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      event     `json:"data"`
}

// event is spelled like GraphQL's WorkerEvent.
type event struct {
	Cursor           string        `json:"cursor"`
	WorkerID         uuid.UUID     `json:"workerId"`
	Authority        string        `json:"authority"`
	PreviousStatus   domain.Status `json:"previousStatus,omitempty"`
	Status           domain.Status `json:"status"`
	Reason           domain.Reason `json:"reason,omitempty"`
	Source           domain.Source `json:"source,omitempty"`
	ChangedFields    []string      `json:"changedFields,omitempty"`
	Note             string        `json:"note,omitempty"`
	LostUnexpectedly bool          `json:"lostUnexpectedly"`
	Actor            string        `json:"actor,omitempty"`
}

func newPayload(c domain.Change) payload {
	return payload{
		Type:      "worker." + strings.ToLower(string(c.Kind)) + "_changed",
		Timestamp: c.At.UTC(),
		Data: event{
			Cursor: c.Cursor.String(), WorkerID: c.WorkerID, Authority: c.Authority,
			PreviousStatus: c.From, Status: c.To, Reason: c.Reason, Source: c.Source,
			ChangedFields: c.Fields, Note: c.Note, LostUnexpectedly: c.LostUnexpectedly, Actor: c.Actor,
		},
	}
}
