package harness

import (
	"bytes"
	"encoding/json"
	"net/http"
)

// Call sends a request with full access, which must succeed, and returns the reply.
func (c *Coordinator) Call(method, path string, body any) string {
	c.t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			c.t.Fatal(err)
		}
	}
	reply, err := Send(c.t.Context(), method, c.URL+path, encoded.String(), "X-BackendAI-Token", Secret)
	if err != nil || reply.Status != http.StatusOK {
		c.t.Fatalf("%s %s = %d, %v: %s", method, path, reply.Status, err, reply.Body)
	}
	return reply.Body
}

// Register registers a worker as a stock one does, and returns its row's id. It
// sends no heartbeats, so give the coordinator a long --direct-timeout.
func (c *Coordinator) Register(authority string, apiPort int) (id string) {
	c.t.Helper()
	reply := c.Call(http.MethodPut, "/api/worker", map[string]any{
		"authority": authority, "hostname": authority + ".test", "api_port": apiPort,
		"protocol": "http", "frontend_mode": "port", "port_range": []int{10205, 10300},
		"tls_listen": false, "tls_advertised": false, "accepted_traffics": []string{"interactive", "inference"},
	})
	var worker struct{ ID string }
	if err := json.Unmarshal([]byte(reply), &worker); err != nil {
		c.t.Fatal(err)
	}
	return worker.ID
}

// Deregister is the goodbye of a worker that [Coordinator.Register] made.
func (c *Coordinator) Deregister(id string) {
	c.t.Helper()
	c.Call(http.MethodDelete, "/api/worker/"+id, nil)
}
