package redis_test

import (
	"encoding/base64"
	"encoding/binary"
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

	// Main sends an object in payload. Releases send a msgpack array of strings in args.
	onMain := func(key, subject string) string {
		return fmt.Sprintf(`"payload": %q`, fmt.Sprintf(`{"target_worker_authority": "edge-1", %q: %s}`, key, subject))
	}
	released := func(texts ...string) string {
		args := append([]byte{0x91 + byte(len(texts)), 0xa6}, "edge-1"...)
		for _, text := range texts {
			args = append(binary.BigEndian.AppendUint16(append(args, 0xda), uint16(len(text))), text...)
		}
		return fmt.Sprintf(`"args": %q, "metadata": "{}"`, base64.StdEncoding.EncodeToString(args))
	}
	publish := func(name, content string) {
		server.Do("PUBLISH", "events_all-appproxy", fmt.Sprintf(`{"name": "appproxy_%s_event", %s}`, name, content))
	}
	circuit := func(id string) string { return `{"app": "jupyter", "id": "` + id + `"}` }
	restartOnce := sync.OnceFunc(server.Restart)
	answered, other := uuid.NewString(), circuit(uuid.NewString())
	for _, send := range []func(circuit string){
		func(c string) { publish("circuit_removed", onMain("circuits", "["+c+"]")) },
		func(c string) { publish("circuit_route_updated", onMain("circuit", c)) },
		func(c string) { publish("circuit_created", released("["+other+","+c+"]")) },
		func(c string) { publish("circuit_removed", released("["+c+"]")) },
		func(c string) { publish("circuit_route_updated", released(c, `[{"kernel_port": 1}]`)) },
		func(c string) { publish("circuit_created", onMain("circuits", "["+c+"]")) },
	} {
		id := uuid.NewString()
		adaptertest.Eventually(t, "the event", func() bool {
			server.Do("PUBLISH", "events_all-appproxy", "not JSON")
			publish("circuit_removed", `"args": "kg=="`)
			publish("worker_circuit_added", onMain("circuits", "["+circuit(answered)+"]"))
			publish("worker_circuit_added", released("["+circuit(answered)+"]"))
			send(circuit(id))
			mu.Lock()
			defer mu.Unlock()
			if slices.Contains(heard, "edge-1 "+answered) {
				t.Error("a worker's own answer was taken for an event")
			}
			return slices.Contains(heard, "edge-1 "+id)
		})
		restartOnce()
	}
}
