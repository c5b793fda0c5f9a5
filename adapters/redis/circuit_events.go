package redis

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
	goredis "github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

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
	// Backend.AI's releases send args, in base64, and its main branch sends payload.
	var envelope struct {
		Name, Payload string
		Args          []byte
	}
	if json.Unmarshal([]byte(message), &envelope) != nil {
		return
	}
	var event circuitEvent
	var subject any
	switch envelope.Name {
	case "appproxy_circuit_created_event", "appproxy_circuit_removed_event":
		subject = &event.Circuits
	case "appproxy_circuit_route_updated_event":
		subject = &event.Circuit
	default:
		return
	}
	var err error
	if envelope.Payload != "" {
		err = json.Unmarshal([]byte(envelope.Payload), &event)
	} else {
		event.Authority, err = decodeArgs(envelope.Args, subject)
	}
	for _, c := range append(event.Circuits, event.Circuit) {
		if err == nil && c.ID != uuid.Nil {
			heard(event.Authority, c.ID)
		}
	}
}

type circuitEvent struct {
	Authority string `json:"target_worker_authority"`
	Circuits  []struct{ ID uuid.UUID }
	Circuit   struct{ ID uuid.UUID }
}

// decodeArgs reads a msgpack array that starts with an authority and the JSON of subject.
func decodeArgs(args []byte, subject any) (authority string, err error) {
	var text string
	decoder := msgpack.NewDecoder(bytes.NewReader(args))
	if _, err := decoder.DecodeArrayLen(); err != nil {
		return "", err
	}
	if err := decoder.DecodeMulti(&authority, &text); err != nil {
		return "", err
	}
	return authority, json.Unmarshal([]byte(text), subject)
}
