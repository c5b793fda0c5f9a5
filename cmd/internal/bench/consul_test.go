package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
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

// consulSettings has Raft at its fastest, and everything off that the job does not need.
const consulSettings = `performance { raft_multiplier = 1 }
disable_update_check = true
disable_coordinates = true
ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }`

func measureConsul(t testing.TB, sizes []int) *peer {
	program := adaptertest.Program(t, "consul")
	version, err := exec.Command(program, "version").Output()
	must(t, err)
	p := &peer{join: map[int]samples{}, leave: map[int]samples{}}
	p.name, _, _ = strings.Cut(string(version), "\n")

	port := adaptertest.FreePort(t)
	c := consul{t, fmt.Sprint("http://127.0.0.1:", port)}
	process := adaptertest.StartProcess(t, adaptertest.Command{Path: program, Args: []string{
		"agent", "-server", "-bootstrap", "-bind=127.0.0.1", "-log-level=warn", "-data-dir=" + t.TempDir(),
		"-hcl", fmt.Sprintf(consulSettings, port, adaptertest.FreePort(t), adaptertest.FreePort(t)),
	}})
	defer process.Kill()
	process.Await("Consul to lead", func() bool {
		response, err := http.Get(c.url + "/v1/catalog/nodes")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})

	loaded := 0
	for _, size := range sizes {
		for ; loaded < size; loaded++ {
			c.register(loaded)
		}
		if size == headlineFleet { // before any watcher makes it grow
			p.residentMiB = figure{residentMiB(t, process.PID())}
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
