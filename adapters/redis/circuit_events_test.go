package redis_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/adapters/redis"
)

func TestCircuitEventsAreOverheardAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	events, err := redis.NewCircuitEvents(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var heard []string
	var listening sync.WaitGroup
	listening.Go(func() {
		defer events.Close()
		events.Listen(t.Context(), func(authority string, id uuid.UUID) {
			mu.Lock()
			defer mu.Unlock()
			heard = append(heard, authority+" "+id.String())
		})
	})
	t.Cleanup(listening.Wait)

	publish := func(name, circuits string) {
		payload := `{"target_worker_authority": "edge-1", ` + circuits + `}`
		server.Do("PUBLISH", "events_all-appproxy", fmt.Sprintf(`{"name": %q, "payload": %q}`, name, payload))
	}
	answered := uuid.NewString()
	for name, circuits := range map[string]string{
		"appproxy_circuit_removed_event":       `"circuits": [{"id": %q}]`,
		"appproxy_circuit_route_updated_event": `"circuit": {"id": %q}`,
	} {
		id := uuid.NewString()
		adaptertest.Eventually(t, name, func() bool {
			server.Do("PUBLISH", "events_all-appproxy", "not JSON")
			publish("appproxy_worker_circuit_added_event", `"circuits": [{"id": "`+answered+`"}]`)
			publish(name, fmt.Sprintf(circuits, id))
			mu.Lock()
			defer mu.Unlock()
			if slices.Contains(heard, "edge-1 "+answered) {
				t.Error("a worker's own answer was taken for an event")
			}
			return slices.Contains(heard, "edge-1 "+id)
		})
		server.Restart()
	}
}
