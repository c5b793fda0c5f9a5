package backendai_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/appproxy-discovery/rollcall/adapters/backendai"
	"github.com/appproxy-discovery/rollcall/domain"
)

const portWorker = `
[redis]
addr = { host = "redis.test", port = 8110 }
password = "p@ss/hunter2"

[secrets]
api_secret = "hunter2"

[proxy_worker]
coordinator_endpoint = "http://coordinator.test:10200"
authority = "edge-1"
protocol = "h2"
tls_advertised = true
accepted_traffics = ["inference"]
app_filters = [{ key = "session.domain_name", value = "lab" }]
api_bind_addr = { host = "10.0.0.5", port = 10201 }
api_advertised_addr = { host = "edge-1.test", port = 443 }
frontend_mode = "port"

[proxy_worker.port_proxy]
bind_port_range = [10205, 10300]
advertised_port_range = [20205, 20300]

[proxy_worker.wildcard_domain]
domain = ".apps.test"
bind_addr = { host = "0.0.0.0", port = 10250 }
advertised_port = 8443
`

const traefik = `
[proxy_worker.traefik]
frontend_mode = 'port'
last_used_time_marker_directory = "/run/traefik/"
port_proxy = { port_range = [30205, 30300] }
wildcard_domain = { domain = ".traefik.test", advertised_port = 9443 }
`

func portWorkerConfig() backendai.WorkerConfig {
	return backendai.WorkerConfig{
		RedisURL: "redis://:p%40ss%2Fhunter2@redis.test:8110/0", CoordinatorURL: "http://coordinator.test:10200",
		APISecret: "hunter2", HeartbeatPeriod: 10 * time.Second,
		LocalURL: "http://10.0.0.5:10201",
		Record: domain.Record{Authority: "edge-1", PrometheusAddress: "10.0.0.5:10201", Spec: domain.Spec{
			Hostname: "edge-1.test", APIPort: 443, Protocol: domain.HTTP2, TLSAdvertised: true,
			FrontendMode: domain.PortMode, PortRange: domain.PortRange{Start: 20205, End: 20300},
			AcceptedTraffics: []domain.TrafficKind{domain.Inference},
			AppFilters:       []domain.AppFilter{{Key: "session.domain_name", Value: "lab"}},
		}},
	}
}

func read(t *testing.T, text string) (backendai.WorkerConfig, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "worker.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return backendai.ReadWorkerConfig(path)
}

func edited(text string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

func TestConfigGivesWhatTheWorkerWouldRegister(t *testing.T) {
	type config = backendai.WorkerConfig
	wildcard := func(c *config, name string, port int) {
		spec := &c.Record.Spec
		spec.FrontendMode, spec.PortRange, spec.WildcardDomain, spec.WildcardTrafficPort = domain.WildcardMode, domain.PortRange{}, name, port
	}
	const marker = "/run/traefik/last-used-time-marker.socket"
	for name, c := range map[string]struct {
		text   string
		differ func(*config)
	}{
		"advertised":       {portWorker, func(*config) {}},
		"saved on Windows": {inUTF16(edited(portWorker, "\n", "\r\n")), func(*config) {}},
		"loosely typed":    {"\uFEFF" + edited(portWorker, "443 }", `"443" }`, `"h2"`, `"H2"`, "= true", `= "yes"`), func(*config) {}},
		"labelled": {portWorker + "[service-discovery]\nextra-labels = { rack = 'r1', 'topology/row' = 7 }\n", func(c *config) {
			c.Record.Labels = map[string]string{"rack": "r1", "topology/row": "7"}
		}},
		"bound": {edited(portWorker, "api_advertised", "#", "advertised_port_range", "#"), func(c *config) {
			c.Record.Spec.Hostname, c.Record.Spec.APIPort, c.Record.Spec.PortRange = "10.0.0.5", 10201, domain.PortRange{Start: 10205, End: 10300}
		}},
		"wildcard":       {edited(portWorker, `"port"`, `"wildcard"`), func(c *config) { wildcard(c, ".apps.test", 8443) }},
		"bound wildcard": {edited(portWorker, `"port"`, `"wildcard"`, "advertised_port =", "#"), func(c *config) { wildcard(c, ".apps.test", 10250) }},
		"traefik": {edited(portWorker+traefik, `"port"`, `"traefik"`), func(c *config) {
			c.Record.Spec.PortRange, c.Record.Spec.TraefikMarkerPath = domain.PortRange{Start: 30205, End: 30300}, marker
		}},
		"traefik wildcard": {edited(portWorker+traefik, `"port"`, `"traefik"`, "'port'", "'wildcard'"), func(c *config) {
			wildcard(c, ".traefik.test", 9443)
			c.Record.Spec.TraefikMarkerPath = marker
		}},
		"sentinel": {
			edited(portWorker, "[redis]", "[redis]\nservice_name = 'main'\nsentinel = [{host = 's1', port = 1}, {host = '::1', port = 2}]"),
			func(c *config) { c.RedisURL = "redis+sentinel://:p%40ss%2Fhunter2@s1:1,[::1]:2/main/0" },
		},
	} {
		want := portWorkerConfig()
		c.differ(&want)
		got, err := read(t, c.text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error = %v, config (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestMarkerPathIsTheWorkersOrNone(t *testing.T) {
	target, err := filepath.EvalSymlinks(t.TempDir())
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(err, os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	for directory, want := range map[string]string{
		target: target + "/last-used-time-marker.socket", link: "", "/absent/../marks": "", "./marks": "", "marks": "", "~/marks": "",
	} {
		got, err := read(t, edited(portWorker+traefik, `"port"`, `"traefik"`, "/run/traefik/", directory))
		if path := got.Record.Spec.TraefikMarkerPath; err != nil || path != want {
			t.Errorf("in %s: marker = %q, %v; want %q", directory, path, err, want)
		}
	}
}

func TestLocalURLIsTheBoundAddressWithTheWorkersOwnTLS(t *testing.T) {
	for want, edits := range map[string][]string{
		"http://127.0.0.1:10201": {"10.0.0.5", "0.0.0.0"},
		"http://[::1]:10201":     {"10.0.0.5", "::"},
		"https://10.0.0.5:10201": {"tls_advertised", "tls_listen"},
	} {
		if got, err := read(t, edited(portWorker, edits...)); err != nil || got.LocalURL != want {
			t.Errorf("with %q: LocalURL = %q, %v; want %q", edits, got.LocalURL, err, want)
		}
	}
}

func TestUnreachableAddressWarnsOfTheKeyToSet(t *testing.T) {
	config, err := read(t, edited(portWorker, "api_advertised", "#", "api_bind", "#"))
	if err != nil || len(config.Warnings) != 1 || config.Warnings[0].Field != "proxy_worker.api_advertised_addr" {
		t.Errorf("warnings = %v, error = %v, want one warning of api_advertised_addr", config.Warnings, err)
	}
}

func TestFaultsNameTheKeyOrTheLine(t *testing.T) {
	for want, text := range map[string]string{
		"proxy_worker: is missing":                      "[proxy_coordinator]",
		"proxy_worker.authority: is missing":            edited(portWorker, "authority", "#"),
		"proxy_worker.protocol: ":                       edited(portWorker, `"h2"`, `"ftp"`),
		"proxy_worker.traefik: is missing":              edited(portWorker, `"port"`, `"traefik"`),
		"proxy_worker.port_proxy.advertised_port_range": edited(portWorker, "20300", "80"),
		"proxy_worker.api_advertised_addr.port: 70000":  edited(portWorker, "443 }", "70000 }"),
		"redis.service_name: is missing":                edited(portWorker, "[redis]", "[redis]\nsentinel = ['s1:1']"),
		"line 7, column":                                edited(portWorker, `"hunter2"`, "hunter2"),
		"larger than 1 MiB":                             strings.Repeat("#", 1<<20+1),
	} {
		_, err := read(t, text)
		if _, ok := errors.AsType[*domain.FieldError](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("error = %v, want a field error with %q and no secret", err, want)
		}
	}
}

// FuzzReadWorkerConfig checks that a file is refused with advice, or gives a record that can be announced.
func FuzzReadWorkerConfig(f *testing.F) {
	f.Add(portWorker)
	f.Add(edited(portWorker+traefik, `"port"`, `"traefik"`, "[redis]", "[redis]\nservice_name = 'main'\nsentinel = ['s1:1', '[::1]:2']"))
	f.Add(edited(portWorker, `"port"`, `"wildcard"`, "[proxy_worker]", "[proxy_worker]\nheartbeat_period = 2.5\nannounce_addr = 'a:1'"))
	f.Fuzz(func(t *testing.T, text string) {
		config, err := read(t, text)
		if err != nil {
			if !errors.As(err, new(*domain.FieldError)) {
				t.Fatalf("error = %v, want a field error", err)
			}
			return
		}
		config.Record.InstanceID = "id"
		if err := config.Record.Validate(); err != nil || config.HeartbeatPeriod <= 0 {
			t.Fatalf("accepted %+v: %v", config, err)
		}
	})
}
