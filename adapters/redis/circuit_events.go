package redis

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
	goredis "github.com/redis/go-redis/v9"

	"github.com/appproxy-discovery/rollcall/ports"
)

// circuitChannel is where Backend.AI's coordinator broadcasts to its workers.
const circuitChannel = "events_all-appproxy"

// CircuitEvents is a [ports.CircuitEvents].
type CircuitEvents struct {
	client *client
}

var _ ports.CircuitEvents = (*CircuitEvents)(nil)

// NewCircuitEvents listens to the Redis at url, whose database does not matter.
// A bad URL is a [*domain.FieldError].
func NewCircuitEvents(url string) (*CircuitEvents, error) {
	client, err := newClient(url, 0)
	if err != nil {
		return nil, err
	}
	return &CircuitEvents{client}, nil
}

// Close closes the connections.
func (e *CircuitEvents) Close() error { return e.client.Close() }

// Listen implements [ports.CircuitEvents].
func (e *CircuitEvents) Listen(ctx context.Context, heard func(authority string, circuitID uuid.UUID)) {
	for ctx.Err() == nil {
		_ = e.listenOnce(ctx, heard) // the announcer to the same Redis reports its outages
		select {
		case <-ctx.Done():
		case <-time.After(monitorRetry/2 + rand.N(monitorRetry)):
		}
	}
}

func (e *CircuitEvents) listenOnce(ctx context.Context, heard func(string, uuid.UUID)) error {
	masters, err := await(ctx, func() ([]*goredis.Client, error) { return e.client.masters(ctx) })
	if err != nil {
		return err
	}
	// A cluster gives every message to every node.
	s, err := subscribe(ctx, masters[0], circuitChannel, requestTimeout)
	if err != nil {
		return err
	}
	defer s.close()
	return s.receive(ctx, func(message *goredis.Message) { decodeCircuitEvent(message.Payload, heard) })
}

// decodeCircuitEvent ignores the channel's other messages.
func decodeCircuitEvent(message string, heard func(string, uuid.UUID)) {
	type circuit struct{ ID uuid.UUID }
	var envelope struct{ Name, Payload string }
	var event struct {
		Authority string `json:"target_worker_authority"`
		Circuits  []circuit
		Circuit   circuit
	}
	if json.Unmarshal([]byte(message), &envelope) != nil || json.Unmarshal([]byte(envelope.Payload), &event) != nil {
		return
	}
	switch envelope.Name {
	case "appproxy_circuit_created_event", "appproxy_circuit_removed_event":
		for _, c := range event.Circuits {
			heard(event.Authority, c.ID)
		}
	case "appproxy_circuit_route_updated_event":
		heard(event.Authority, event.Circuit.ID)
	}
}
