package bench

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/consultest"
)

// peer is what Consul achieves, by fleet size.
type peer struct {
	name        string
	join, leave map[int]samples
	residentMiB figure
}

type consul struct {
	t   testing.TB
	url string
}

func measureConsul(t testing.TB, sizes []int) *peer {
	server := consultest.Start(t, "127.0.0.1")
	defer server.Kill()
	c := consul{t, server.URL}
	p := &peer{name: server.Name, join: map[int]samples{}, leave: map[int]samples{}}

	loaded := 0
	for _, size := range sizes {
		for ; loaded < size; loaded++ {
			c.register(loaded)
		}
		if size == headlineFleet { // before any watcher makes it grow
			p.residentMiB = figure{residentMiB(t, server.PID())}
		}
		for range rounds {
			var joins, leaves []float64
			for range 6 {
				joins = append(joins, c.timeChange(size+1, func() { c.register(size) }))
				leaves = append(leaves, c.timeChange(size, func() { c.put("/v1/catalog/deregister", map[string]any{"Node": authorityOf(size)}) }))
			}
			p.join[size], p.leave[size] = append(p.join[size], joins), append(p.leave[size], leaves)
		}
	}
	return p
}

func (c consul) call(method, path, body string, header *http.Header) string {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	request.Header.Set("Accept-Encoding", "identity") // compression only costs time on loopback
	return send(c.t, request, header)
}

func (c consul) put(path string, body any) {
	text, err := json.Marshal(body)
	must(c.t, err)
	c.call(http.MethodPut, path, string(text), nil)
}

func (c consul) register(n int) {
	r := recordOf(n)
	c.put("/v1/catalog/register", map[string]any{
		"Node": r.Authority, "Address": r.Spec.Hostname,
		"Service": map[string]any{"Service": fleetGroup, "Port": r.Spec.APIPort, "Meta": map[string]string{
			"version": r.Version, "protocol": "http", "frontend_mode": "port", "port_range": "10205-10300",
			"accepted_traffics": "interactive,inference", "prometheus_address": r.PrometheusAddress,
		}},
		"Check": map[string]any{"Name": "heartbeat", "Status": "passing", "ServiceID": fleetGroup},
	})
}

// timeChange ends when a blocking query has the new list, which it does not decode.
func (c consul) timeChange(want int, change func()) float64 {
	const watch = "/v1/health/service/" + fleetGroup + "?passing&stale"
	var header http.Header
	c.call(http.MethodGet, watch+"&filter=Service.Port==0", "", &header)
	answered := make(chan string, 1)
	go func() {
		defer close(answered)
		answered <- c.call(http.MethodGet, watch+"&index="+header.Get("X-Consul-Index"), "", nil)
	}()
	// Nothing tells when the query has run once and is blocked, so give it ample time.
	time.Sleep(20*time.Millisecond + time.Duration(want)*20*time.Microsecond)
	var list string
	took := timed(func() { change(); list = <-answered })
	if got := strings.Count(list, `"Checks"`); got != want {
		c.t.Fatalf("Consul's watcher got %d workers, want %d", got, want)
	}
	return took
}
