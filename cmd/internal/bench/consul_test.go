package bench

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/consultest"
)

// footprint is a peer's resident memory in MiB, with the headline fleet.
type footprint struct {
	name     string
	resident float64
}

// measureConsul registers a node, a service and a check for each worker.
func measureConsul(t testing.TB) footprint {
	server := consultest.Start(t, "127.0.0.1")
	defer server.Kill()
	for n := range headlineFleet {
		r := recordOf(n)
		body, err := json.Marshal(map[string]any{
			"Node": r.Authority, "Address": r.Spec.Hostname,
			"Service": map[string]any{"Service": fleetGroup, "Port": r.Spec.APIPort, "Meta": map[string]string{
				"version": r.Version, "protocol": "http", "frontend_mode": "port", "port_range": "10205-10300",
				"accepted_traffics": "interactive,inference", "prometheus_address": r.PrometheusAddress,
			}},
			"Check": map[string]any{"Name": "heartbeat", "Status": "passing", "ServiceID": fleetGroup},
		})
		must(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL+"/v1/catalog/register", bytes.NewReader(body))
		must(t, err)
		send(t, request)
	}
	return footprint{server.Name, residentMiB(t, server.PID())}
}
