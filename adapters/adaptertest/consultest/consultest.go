// Package consultest starts the installed Consul for rollcall's own benchmarks, or
// skips them. It is not a stable API.
package consultest

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// settings has Raft at its fastest, and everything off that discovery does not need.
const settings = `performance { raft_multiplier = 1 }
disable_update_check = true
disable_coordinates = true
ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }`

// Server is a cluster's only server.
type Server struct {
	*adaptertest.Process
	// Name has the version, as in "Consul v1.7.3".
	Name string
	// URL is that of its API, on loopback.
	URL string

	t      testing.TB
	gossip string
}

// Start returns a server that leads, and that agents can join at ip.
func Start(t testing.TB, ip string) *Server {
	t.Helper()
	version, err := exec.Command(adaptertest.Program(t, "consul"), "version").Output()
	if err != nil {
		t.Fatal(err)
	}
	api, gossip := adaptertest.FreePort(t), adaptertest.FreePort(t)
	s := &Server{t: t, URL: fmt.Sprint("http://127.0.0.1:", api), gossip: fmt.Sprint(ip, ":", gossip)}
	s.Name, _, _ = strings.Cut(string(version), "\n")
	s.Process = adaptertest.StartProcess(t, s.command(ip, "-server", "-bootstrap", "-hcl", fmt.Sprintf(settings, api, adaptertest.FreePort(t), gossip)))
	s.Await("Consul to lead", func() bool {
		response, err := http.Get(s.URL + "/v1/catalog/nodes")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s
}

// Agent describes a client agent that joins the server, with more settings in hcl.
// It takes Consul's usual ports, so it needs a host of its own.
func (s *Server) Agent(node, ip, hcl string) adaptertest.Command {
	return s.command(ip, "-node", node, "-retry-join", s.gossip, "-disable-host-node-id", "-hcl", fmt.Sprintf(settings, 8500, 8300, 8301), "-hcl", hcl)
}

func (s *Server) command(ip string, args ...string) adaptertest.Command {
	return adaptertest.Command{Path: "consul", Args: append([]string{"agent", "-bind", ip, "-log-level=warn", "-data-dir", s.t.TempDir()}, args...)}
}
