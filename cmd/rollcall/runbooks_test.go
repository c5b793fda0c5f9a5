package main_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// desk is an operator's shell, in which the blocks of docs/operations.md run as written.
type desk struct {
	t        *testing.T
	dir, url string
}

// newDesk makes the file of operator tokens, and al's JWT.
func newDesk(t *testing.T) *desk {
	d := &desk{t: t, dir: t.TempDir()}
	if err := os.Symlink(harness.Binary(t), d.path("rollcall")); err != nil {
		t.Fatal(err)
	}
	d.write("operator-tokens", "the-first-operator-token\n")
	d.write("my-token", succeed(t, "token", "--subject", "al", "--operator-token-file", d.path("operator-tokens")))
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, text string) {
	if err := os.WriteFile(d.path(name), []byte(text), 0o700); err != nil {
		d.t.Fatal(err)
	}
}

// start runs the shell blocks of one section.
func (d *desk) start(section string) *adaptertest.Process {
	_, text, _ := strings.Cut(manual(d.t)[repository+"/docs/operations.md"], "### "+section+"\n")
	text, _, _ = strings.Cut(text, "\n##")
	var script string
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		script += match[1]
	}
	return adaptertest.StartProcess(d.t, adaptertest.Command{Name: section, Path: "sh", Args: []string{"-ec", script}, Dir: d.dir, Env: []string{
		"PATH=" + d.dir + ":" + os.Getenv("PATH"), "ROLLCALL_URL=" + d.url, "ROLLCALL_TOKEN_FILE=" + d.path("my-token"),
	}})
}

func (d *desk) finish(runbook *adaptertest.Process) string {
	d.t.Helper()
	if status := runbook.Wait(); status != 0 {
		d.t.Fatalf("the runbook ended with status %d", status)
	}
	return runbook.Stdout()
}

func TestRunbookRotatesAToken(t *testing.T) {
	t.Parallel()
	adaptertest.Program(t, "openssl")
	d := newDesk(t)
	c := harness.StartCoordinator(t, "--operator-token-file", d.path("operator-tokens"))
	d.url = c.URL
	d.finish(d.start("Rotating a token"))
	c.Await("the old token to be refused", func() bool {
		return harness.Run(t, "refresh", "--url", c.URL, "--token", "the-first-operator-token").Status == 1
	})
	succeed(t, "refresh", "--url", c.URL, "--token-file", d.path("my-token"))
}

// stockProxy stands for a proxy's process: its API port and its bare record.
type stockProxy struct {
	authority, address string
	server             *httptest.Server
}

func (p *stockProxy) start(t *testing.T, store *redistest.Server, version string) {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		t.Fatal(err)
	}
	p.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
	p.server.Start()
	t.Cleanup(p.server.Close)
	store.Do("HSET", "service_discovery.appproxy-worker."+p.authority+"-"+strings.ReplaceAll(version, ".", "-"), "display_name", `"appproxy-worker-`+p.authority+`"`,
		"version", `"`+version+`"`, "health_status", fmt.Sprintf(`{"registration_time": %[1]d, "last_heartbeat": %[1]d}`, time.Now().Unix()))
}

// startAlerting runs Prometheus with docs/alerts.yml, and Alertmanager. It returns a way to ask each.
func startAlerting(t *testing.T, d *desk, c *harness.Coordinator) (query func(string) string, alerts func() string) {
	prometheus, manager := adaptertest.FreeAddr(t), adaptertest.FreeAddr(t)
	rules, err := filepath.Abs(repository + "/docs/alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	d.write("alertmanager.yml", "route: {receiver: none}\nreceivers: [{name: none}]\n")
	d.write("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
		alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]},
		scrape_configs: [{job_name: rollcall, authorization: {credentials: to-read}, static_configs: [{targets: [%q]}]}]}`,
		rules, manager, strings.TrimPrefix(c.URL, "http://")))
	adaptertest.StartProcess(t, adaptertest.Command{Path: adaptertest.Program(t, "prometheus-alertmanager"), Dir: d.dir, Args: []string{
		"--config.file=alertmanager.yml", "--storage.path=alerts", "--web.listen-address=" + manager, "--cluster.listen-address=",
	}})
	adaptertest.StartProcess(t, adaptertest.Command{Path: adaptertest.Program(t, "prometheus"), Dir: d.dir, Args: []string{
		"--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address=" + prometheus,
	}})
	get := func(address string) string {
		reply, _ := harness.Send(t.Context(), http.MethodGet, "http://"+address, "") // empty until it has started
		return reply.Body
	}
	return func(expression string) string {
			return get(prometheus + "/api/v1/query?query=" + url.QueryEscape(expression))
		},
		func() string { return get(manager + "/api/v2/alerts") }
}

func TestRunbooksForACrashAndARollingUpgrade(t *testing.T) {
	t.Parallel()
	adaptertest.Program(t, "jq")
	database, store, d := pgtest.Start(t).LoadBackendAI(t, pgtest.FromMigrations), redistest.Start(t), newDesk(t)
	database.Exec(t, "TRUNCATE workers CASCADE")
	c := harness.StartCoordinator(t, "--database", database.URL(), "--attach", "--backendai-redis", "redis://"+store.Addr()+"/2", "--discovery", store.URL(),
		"--poll-interval", "1s", "--read-token", "to-read", "--operator-token-file", d.path("operator-tokens"))
	d.url = c.URL
	query, alerts := startAlerting(t, d, c)
	proxies := map[string]*stockProxy{}
	for i := range 20 {
		p := &stockProxy{authority: fmt.Sprint("edge-", i), address: adaptertest.FreeAddr(t)}
		p.start(t, store, "26.4.10")
		proxies[p.authority] = p
		harness.StartWorker(t, p.authority, "--discovery", store.URL(), "--label", fmt.Sprint("rack=r", i/2), "--ttl", "1h",
			"--health-url", "http://"+p.address+"/status", "--health-timeout", "1m")
	}
	c.AwaitStatus("the fleet", func(s client.Status) bool { return s.AliveWorkers == len(proxies) })
	database.Exec(t, `INSERT INTO circuits (worker, app, protocol, app_mode, frontend_mode, port, open_to_public, user_id, session_ids, route_info)
		SELECT id, 'notebook', 'HTTP', 'INTERACTIVE', 'PORT', 10205 + n, false, md5(authority || n % 5)::uuid, '{}', '[]' FROM workers, generate_series(1, 25) n`)
	proxies["edge-1"].server.Close()

	d.write("upgrade", "#!/bin/sh\ntouch \"$1.upgrading\"\n")
	upgrade := d.start("A rolling upgrade")
	for done, name := range []string{"edge-2", "edge-3"} {
		upgrade.Await("the drain of "+name, func() bool { return strings.Count(upgrade.Stderr(), "25 apps on 1 worker") > done })
		database.Exec(t, "DELETE FROM circuits WHERE worker = (SELECT id FROM workers WHERE authority = $1 AND accepted_traffics = '{}')", name)
		upgrade.Await("the upgrade of "+name, func() bool { _, err := os.Stat(d.path(name + ".upgrading")); return err == nil })
		proxies[name].server.Close()
		c.AwaitWorker(name, "LOST")
		since := time.Now().Unix() + 1
		c.Await("a scrape of the stop", func() bool {
			return strings.Contains(query(fmt.Sprint("timestamp(rollcall_leader) > ", since)), `"value"`)
		})
		proxies[name].start(t, store, "26.8.1")
	}
	d.finish(upgrade)
	wantText(t, succeed(t, c.Flags("history", "edge-3")...), "cordoned: upgrade, by al", "LOST refused", "cordon lifted, by al")
	wantText(t, succeed(t, c.Flags("workers", "--worker-version", "26.8.1", "--cordoned=false")...), "edge-2 ALIVE", "edge-3 ALIVE", "26.8.1 rack=r1")

	c.Await("the alert", func() bool { return strings.Contains(alerts(), "edge-1 crashed, hangs or is cut off. Open apps: 25.") })
	if ever := query("max_over_time(ALERTS[1h])"); strings.Count(alerts(), `"alertname"`) != 1 || strings.Count(ever, `"alertname"`) != strings.Count(ever, `"edge-1"`) {
		t.Errorf("want no other alert, even a pending one: %s", ever)
	}
	wantDashboardFilled(t, query) // here, since a second Prometheus would cost seconds
	wantText(t, d.finish(d.start("A worker is lost")), database.Text(t, "SELECT md5('edge-14')::uuid::text")+" notebook")
	wantText(t, succeed(t, c.Flags("history", "edge-1")...), "retired, was LOST, by al", "archived, by al")
}
