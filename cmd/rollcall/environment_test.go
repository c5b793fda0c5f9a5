package main_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestAWorkerOutlivesTheReaderOfItsOutput(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"closed": `exec 3<>"$0" >"$0" 2>&1 3<&-; exec "$@"`,
		"full":   `exec "$@" >"$0" 2>&1`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe := filepath.Join(t.TempDir(), "pipe")
			if err := syscall.Mkfifo(pipe, 0o600); err != nil {
				t.Fatal(err)
			}
			if name == "full" {
				fill(t, pipe)
			}
			c := harness.StartCoordinator(t)
			seen := c.Record("STATUS")
			worker := adaptertest.StartProcess(t, adaptertest.Command{Path: "sh", Args: append([]string{
				"-c", script, pipe, harness.Binary(t), "worker", "--authority", "edge-1", "--port-range", "10205-10300",
			}, directTo(c)...)})
			c.AwaitWorker("edge-1", "ALIVE")
			worker.Signal(syscall.SIGHUP)
			harness.Terminate(t, worker)
			wantStory(t, seen.Await(2), "edge-1 ALIVE REGISTERED", "edge-1 LOST UNREGISTERED")
		})
	}
}

// fill leaves a named pipe open, and without room for one more byte.
func fill(t *testing.T, pipe string) {
	fd, err := syscall.Open(pipe, os.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { syscall.Close(fd) })
	for err == nil {
		_, err = syscall.Write(fd, []byte{0})
	}
}

func TestAPlatformsVariablesNeitherStopNorMislead(t *testing.T) {
	t.Parallel()
	env := []string{"ROLLCALL_NAME=/web/rollcall", "ROLLCALL_HOME=/opt/rollcall", "ROLLCALL_VERSION=2", "ROLLCALL_AUTHORITY_FILE=/run/name"}
	for _, service := range []string{"ROLLCALL", "ROLLCALL_API", "ROLLCALL_WILDCARD_TRAFFIC", "ROLLCALL_COORDINATOR", "ROLLCALL_DB", "ROLLCALL_HEALTH_SERVER"} {
		for _, rest := range []string{
			"PORT=tcp://127.0.0.1:1", "NAME=/web/link", "SERVICE_HOST=127.0.0.1", "SERVICE_PORT=1", "SERVICE_PORT_HTTP=1",
			"PORT_1_TCP=tcp://127.0.0.1:1", "PORT_1_TCP_PROTO=tcp", "PORT_1_TCP_PORT=1", "PORT_1_TCP_ADDR=127.0.0.1",
		} {
			env = append(env, service+"_"+rest)
		}
	}
	c := harness.StartCoordinator(t)
	config := newLiveFile(t, "authority = 'edge-1'\napi-port = 10300\nport-range = '10205-10299'")
	worker := harness.StartWithEnv(t, env, append([]string{"worker", "--config", config.path}, directTo(c)...)...)
	if awaitLog(worker, "time="); c.AwaitWorker("edge-1", "ALIVE").APIPort != 10300 || strings.Contains(worker.Stderr(), "variable") {
		t.Errorf("want the file's port, and no word of variables:\n%s", worker.Stderr())
	}
}

func TestASecretInThePlaceOfItsFileIsNotEchoed(t *testing.T) {
	t.Parallel()
	pair, address := adaptertest.NewCA(t).Issue("any"), adaptertest.FreeAddr(t)
	coordinator, worker := "coordinator --listen "+address, "worker --authority a --port-range 1-2 --coordinator http://"+address
	watch := "watch --url https://" + address
	for _, command := range []string{
		coordinator + " --api-secret-file hunter2",
		coordinator + " --api-secret-file --hunter2",
		coordinator + " --api-secret --hunter2",
		coordinator + " --api-secret s --read-token-file hunter2",
		coordinator + " --webhook-secret-file hunter2",
		coordinator + " --config api-secret='hunter2'",
		coordinator + " --tls-cert " + pair.CertFile + " --tls-key hunter2",
		coordinator + " --tls-cert " + pair.CertFile + " --tls-key -----BEGIN-hunter2",
		coordinator + " --discovery rediss://" + address + "?cert=" + pair.CertFile + "&key=hunter2",
		coordinator + " --database postgres://" + address + "/db?sslcert=" + pair.CertFile + "&sslkey=hunter2",
		worker + " --api-secret-file hunter2",
		worker + " --backendai-config api_secret='hunter2'",
		watch + " --token-file hunter2",
		watch + " --client-cert " + pair.CertFile + " --client-key hunter2",
		"doctor --listen " + address + " --api-secret-file hunter2",
	} {
		if result := harness.Run(t, strings.Fields(command)...); result.Status != 2 || strings.Contains(result.Stdout+result.Stderr, "hunter2") {
			t.Errorf("%s: status %d, want 2 and no secret in: %s", command, result.Status, result.Stderr)
		}
	}
}

func TestWhichClientsFollowTheProxyVariables(t *testing.T) {
	t.Parallel()
	var asked sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Host, true)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(proxy.Close)
	healthy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(healthy.Close)
	// Go never asks a proxy for loopback. This address reaches the same servers.
	remote := strings.NewReplacer("127.0.0.1", "0.0.0.0").Replace
	hosts := map[string]string{}
	for _, name := range []string{"etcd", "upstream", "webhook", "direct", "client"} {
		hosts[name] = remote(adaptertest.FreeAddr(t))
	}
	env, address := []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=none.invalid"}, adaptertest.FreeAddr(t)
	redis := remote(redistest.Start(t).URL())
	coordinator := harness.StartWithEnv(t, env, "coordinator", "--listen", address, "--discovery", redis, "--discovery", "etcd://"+hosts["etcd"],
		"--upstream", "http://"+hosts["upstream"], "--webhook", "http://"+hosts["webhook"], "--webhook-secret", "whsec_"+strings.Repeat("A", 32))
	awaitLog(coordinator, "leading discovery")
	// The webhook has an event only if the health check and Redis go past the proxy.
	harness.StartWithEnv(t, env, "worker", "--authority", "a", "--port-range", "1-2", "--discovery", redis, "--health-url", remote(healthy.URL),
		"--coordinator", "http://"+hosts["direct"], "--direct-registration", "always")
	harness.StartWithEnv(t, env, "status", "--url", "http://"+hosts["client"])
	for name, host := range hosts {
		coordinator.Await("the proxy to hear from: "+name, func() bool {
			_, _ = harness.Send(t.Context(), http.MethodGet, "http://"+address+"/api/other", "")
			_, ok := asked.Load(host)
			return ok
		})
	}
}
