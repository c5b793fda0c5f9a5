package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

var pprofListen = flag.String("pprof-listen", "", "where the coordinator serves its profiler")

// coordinator is the built binary, with its default settings, on a new database.
type coordinator struct {
	*harness.Coordinator
	t        testing.TB
	database pgtest.Database
	db       *pgx.Conn
	// firstSync runs from its election to the commit of the last worker.
	firstSync float64
}

var elected = regexp.MustCompile(`time=(\S+) level=INFO msg="leading discovery"`)

func startCoordinator(t testing.TB, program harness.Program, postgres *pgtest.Server, s store, workers int) *coordinator {
	database := postgres.NewDatabase(t)
	args := []string{"--database", database.URL(), "--discovery", s.URL()}
	if *pprofListen != "" {
		args = append(args, "--pprof-listen", *pprofListen)
	}
	c := &coordinator{t: t, database: database, db: database.Connect(t)}
	c.exec("CHECKPOINT")
	c.Coordinator = harness.NewCoordinator(t, args...)
	c.Program = program
	c.Start()
	// One statement waits inside the database, so that polling costs the sync next to nothing.
	c.exec(fmt.Sprintf(`DO $$ BEGIN
		WHILE (SELECT head FROM rollcall_log) < %d AND clock_timestamp() < now() + '5 min' LOOP PERFORM pg_sleep(0.002); END LOOP;
	END $$`, workers))
	syncedAt := time.Now()
	electedAt, err := time.Parse(time.RFC3339, elected.FindStringSubmatch(c.Stderr())[1])
	must(t, err)
	c.firstSync = milliseconds(syncedAt.Sub(electedAt))
	if status, err := c.Client.Refresh(t.Context(), true); err != nil || status.Status.AliveWorkers != workers {
		t.Fatalf("after the first sync: %+v, %v; want %d workers", status, err, workers)
	}
	return c
}

func (c *coordinator) exec(sql string, args ...any) {
	_, err := c.db.Exec(c.t.Context(), sql, args...)
	if err != nil {
		c.t.Error(err) // not Fatal: the floor's relay calls this from its own goroutine
	}
}

// post returns the length of a GraphQL answer that it does not decode.
func (c *coordinator) post(query string) int {
	answer := c.fetch(http.MethodPost, "/graphql", `{"query":`+strconv.Quote(query)+`}`)
	if !strings.HasPrefix(answer, `{"data":{`) || strings.Contains(answer, `"errors"`) {
		c.t.Fatalf("%.500s", answer)
	}
	return len(answer)
}

func (c *coordinator) fetch(method, path, body string) string {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(body))
	must(c.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + harness.Secret}, "Content-Type": {"application/json"}}
	return send(c.t, request)
}

func send(t testing.TB, request *http.Request) string {
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	if must(t, err); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %.500s", request.URL, response.Status, body.String())
	}
	return body.String()
}

func (c *coordinator) metric(name string) float64 {
	return numberAfter(c.t, `(?m)^`+name+`(?:\{.*\})? `, c.fetch(http.MethodGet, "/metrics", ""))
}

func numberAfter(t testing.TB, pattern, text string) float64 {
	match := regexp.MustCompile(pattern + `\s*(\S+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	must(t, err)
	return value
}

// residentMiB includes the pages of the binary.
func residentMiB(t testing.TB, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	return numberAfter(t, "VmRSS:", string(status)) / 1024
}
