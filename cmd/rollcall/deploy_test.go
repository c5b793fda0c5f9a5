package main_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// These tests run the binary as the files in docs/deploy would, with addresses and paths of their own.

// shipped returns a file of the repository, with each old string replaced by the new one after it.
func shipped(t *testing.T, path string, oldNew ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(string(text), pair[0]) { // or a test would use the file's own address
			t.Fatalf("%s no longer has %q", path, pair[0])
		}
	}
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

func decodeYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func firstMatch(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// container runs commands with the image's variables, and its own.
type container struct {
	t       *testing.T
	address string
	env     []string
}

func newContainer(t *testing.T, variables map[string]string) container {
	address := adaptertest.FreeAddr(t)
	env := strings.Fields(firstMatch(t, `^ENV (.*)`, shipped(t, "Dockerfile", "0.0.0.0:10200", address)))
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return container{t, address, append(env, "ROLLCALL_URL="+address)}
}

func (c container) start(args ...string) *adaptertest.Process {
	return harness.StartWithEnv(c.t, c.env, args...)
}

func (c container) healthy() bool {
	check := decodeJSON[[]string](c.t, firstMatch(c.t, `^HEALTHCHECK .* CMD (.*)`, shipped(c.t, "Dockerfile")))
	return c.start(check[1:]...).Wait() == 0
}

func (c container) seesAlive(authorities ...string) bool {
	list := c.start("workers", "--status", "alive")
	return list.Wait() == 0 && !slices.ContainsFunc(authorities, func(name string) bool { return !strings.Contains(list.Stdout(), name) })
}

// startProxyAPI stands for a proxy worker's API port, and returns its number.
func startProxyAPI(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/status", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://127.0.0.1:")
}

func TestComposeServicesRunWithTheImagesHealthCheck(t *testing.T) {
	t.Parallel()
	database, store := pgtest.Start(t), redistest.Start(t)
	text := shipped(t, "docs/deploy/compose/compose.yaml",
		"rollcall@postgres:5432/rollcall", "postgres@"+database.Addr()+"/postgres", "redis:6379", store.Addr())
	text = os.Expand(text, func(reference string) string {
		name, _, required := strings.Cut(reference, ":?")
		if !required {
			t.Errorf("${%s} is optional, and a secret must not be", reference)
		}
		return map[string]string{"DATABASE_PASSWORD": pgtest.Password, "API_SECRET": harness.Secret, "READ_TOKEN": "to-read"}[name]
	})
	services := decodeYAML[struct {
		Services map[string]struct {
			Build       string
			Command     []string
			Environment map[string]string
		}
	}](t, text).Services
	containers, processes := map[string]container{}, map[string]*adaptertest.Process{}
	for name, service := range services {
		if service.Build != "" {
			containers[name] = newContainer(t, service.Environment)
			processes[name] = containers[name].start(service.Command...)
		}
	}
	for _, name := range []string{"coordinator-1", "coordinator-2"} {
		processes[name].Await("the fleet", func() bool { return containers[name].seesAlive("worker-1", "worker-2", "worker-3") })
	}

	coordinator := containers["coordinator-1"]
	coordinator.env = append(coordinator.env, "ROLLCALL_TOKEN=")
	store.Stop()
	processes["coordinator-1"].Await("the check to pass without a token or a registry", coordinator.healthy)
	database.Stop()
	processes["coordinator-1"].Await("the check to fail without the database", func() bool { return !coordinator.healthy() })
}

func TestImageRefusesToServeWithoutASecret(t *testing.T) {
	t.Parallel()
	dockerfile := shipped(t, "Dockerfile", "10200", strconv.Itoa(adaptertest.FreePort(t)))
	coordinator := harness.StartWithEnv(t, strings.Fields(firstMatch(t, `^ENV (.*)`, dockerfile)), decodeJSON[[]string](t, firstMatch(t, `^CMD (.*)`, dockerfile))...)
	if status := coordinator.Wait(); status != 2 {
		t.Errorf("status = %d, want 2", status)
	}
	wantText(t, coordinator.Stderr(), "there is no secret")
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Key string }
			FieldRef     struct{ FieldPath string }
		}
	}
	LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path string } }
}

// start does the kubelet's part, with values by the Secret's key or the pod's field.
func (p podContainer) start(t *testing.T, values map[string]string) (container, *adaptertest.Process) {
	variables, args := map[string]string{}, slices.Clone(p.Args)
	for _, v := range p.Env {
		variables[v.Name] = cmp.Or(v.Value, values[v.ValueFrom.SecretKeyRef.Key], values[v.ValueFrom.FieldRef.FieldPath])
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+v.Name+")", variables[v.Name])
		}
	}
	c := newContainer(t, variables)
	return c, c.start(args...)
}

func TestKubernetesContainersRun(t *testing.T) {
	t.Parallel()
	mounted, pods := &desk{t: t, dir: t.TempDir()}, map[string]podContainer{}
	values := map[string]string{"api-secret": harness.Secret, "read-token": "to-read", "database": "sqlite:rollcall.db", "discovery": redistest.Start(t).URL()}
	for key, value := range values {
		mounted.write(key, value)
	}
	maps.Copy(values, map[string]string{"spec.nodeName": "node-1", "status.hostIP": "127.0.0.1"})
	for document := range strings.SplitSeq(shipped(t, "docs/deploy/kubernetes.yaml", "/etc/rollcall", mounted.dir, "10201", startProxyAPI(t)), "\n---\n") {
		object := decodeYAML[struct {
			Kind string
			Spec struct {
				Template struct {
					Spec struct{ Containers []podContainer }
				}
			}
		}](t, document)
		for _, c := range object.Spec.Template.Spec.Containers {
			pods[object.Kind] = c
		}
	}
	pods["DaemonSet"].start(t, values)
	coordinator, process := pods["Deployment"].start(t, values)
	process.Await("the node's worker", func() bool { return coordinator.seesAlive("node-1") })
	for _, path := range []string{pods["Deployment"].LivenessProbe.HTTPGet.Path, pods["Deployment"].ReadinessProbe.HTTPGet.Path} {
		if reply, err := harness.Send(t.Context(), http.MethodGet, "http://"+coordinator.address+path, ""); err != nil || reply.Body != "ok\n" {
			t.Errorf("the probe of %q = %+v, %v; want ok", path, reply, err)
		}
	}
}

// startUnit runs a unit's command, with config as its credential.
func startUnit(t *testing.T, role, config string) *adaptertest.Process {
	credentials := &desk{t: t, dir: t.TempDir()}
	unit := shipped(t, "docs/deploy/systemd/rollcall-"+role+".service", "${CREDENTIALS_DIRECTORY}", credentials.dir)
	credentials.write(firstMatch(t, `^LoadCredential=(\w+):/etc/rollcall/`+role+`\.toml$`, unit), config)
	return harness.Start(t, strings.Fields(firstMatch(t, `^ExecStart=rollcall (.*)`, unit))...)
}

func TestUnitsRunWithTheExampleConfigsFilledIn(t *testing.T) {
	t.Parallel()
	unedited := startUnit(t, "worker", shipped(t, "docs/deploy/systemd/worker.toml"))
	if status := unedited.Wait(); status != 2 {
		t.Errorf("with the config as shipped, status = %d, want 2, at which systemd gives up", status)
	}
	wantText(t, unedited.Stderr(), "--authority")

	store, operator := redistest.Start(t), newContainer(t, map[string]string{"ROLLCALL_TOKEN": "to-read"})
	fillIn := func(role string, oldNew ...string) string {
		text := shipped(t, "docs/deploy/systemd/"+role+".toml", append(oldNew, "redis.internal:6379", store.Addr())...)
		return regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(text, "$1")
	}
	startUnit(t, "worker", fillIn("worker", "10201", startProxyAPI(t)))
	coordinator := startUnit(t, "coordinator", fillIn("coordinator",
		"0.0.0.0:10200", operator.address, "postgres://rollcall:PASSWORD@db.internal:5432/rollcall", "sqlite:rollcall.db",
		`api-secret = ""`, `api-secret = "`+harness.Secret+`"`, `read-token = ""`, `read-token = "to-read"`))
	coordinator.Await("the worker", func() bool { return operator.seesAlive("edge-1") })
}

// wantDashboardFilled asks a Prometheus each query of the dashboard. A worker must be lost meanwhile.
func wantDashboardFilled(t *testing.T, query func(string) string) {
	t.Helper()
	dashboard := decodeJSON[struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}](t, shipped(t, "docs/deploy/grafana.json", "$job", "rollcall", "$__rate_interval", "1m"))
	if len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panel")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			labels := regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1)
			adaptertest.Eventually(t, fmt.Sprintf("a series for %q, named %s, from %s", panel.Title, target.LegendFormat, target.Expr), func() bool {
				series := decodeJSON[struct {
					Data struct {
						Result []struct{ Metric map[string]string }
					}
				}](t, query(target.Expr)).Data.Result
				return len(series) > 0 && !slices.ContainsFunc(labels, func(label []string) bool { return series[0].Metric[label[1]] == "" })
			})
		}
	}
}
