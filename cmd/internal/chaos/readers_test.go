package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// memoryCap is what no mix of readers may take a coordinator past, in MiB.
	memoryCap = 512
	// filteredWorkers have as many app filters as a worker may. They sort first.
	filteredWorkers = 100
)

func aliases(count int, field string) (selection string) {
	for i := 1; i <= count; i++ {
		selection += fmt.Sprintf("a%d: %s ", i, strings.ReplaceAll(field, "$N", fmt.Sprint(i)))
	}
	return selection
}

var (
	manyWindows = `{ workers(first: 1000) { nodes {` + aliases(100, "availability(windowSeconds: $N00) { uptime }") + `} } }`
	manyFilters = `{ workers { nodes {` + aliases(80, "appFilters { key value }") + `} } }`
	manyPages   = `{` + aliases(100, "workers(limit: 1000, offset: $N) { nodes { id } }") + `}`
	smallQuery  = `{ workers(last: 10) { count nodes { authority status warnings { code } } } }`
)

// reader makes one request, and reports whether it got a whole answer.
type reader func(context.Context, *harness.Coordinator) bool

func fetch(method, path, accept, query string) reader {
	body, _ := json.Marshal(map[string]string{"query": query})
	return func(ctx context.Context, c *harness.Coordinator) bool {
		request, _ := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(string(body)))
		request.Header = http.Header{"Authorization": {harness.Secret}, "Content-Type": {"application/json"}, "Accept": {accept}}
		reply, err := readersTransport.RoundTrip(request)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		head, _ := io.ReadAll(io.LimitReader(reply.Body, 64))
		_, err = io.Copy(io.Discard, reply.Body)
		return err == nil && reply.StatusCode == http.StatusOK && !strings.Contains(string(head), `"errors"`)
	}
}

var readersTransport = &http.Transport{MaxIdleConnsPerHost: 100}

func byPost(query string) reader {
	return fetch(http.MethodPost, "/graphql", "application/json", query)
}
func bySSE(query string) reader {
	return fetch(http.MethodPost, "/graphql", "text/event-stream", query)
}
func byGet(path string) reader { return fetch(http.MethodGet, path, "application/json", "") }

func byWebSocket(query string) reader {
	return func(ctx context.Context, c *harness.Coordinator) bool {
		for data, err := range c.Client.Subscribe(ctx, query, nil) {
			if data != nil || err != nil {
				return err == nil
			}
		}
		return false
	}
}

var (
	smallReaders = slices.Repeat([]reader{byPost(smallQuery)}, 16)
	listReaders  = slices.Repeat([]reader{byGet("/api/worker"), byGet("/v1/api/worker"), byGet("/metrics/service_discovery")}, 2)
	allReaders   = slices.Concat(smallReaders, listReaders, slices.Repeat([]reader{
		byPost(manyWindows), byPost(manyFilters), byPost(manyPages), bySSE(manyFilters), byWebSocket(manyWindows),
	}, 2))
)

// keepReading has each reader ask again as soon as it is answered, until stop.
func keepReading(t testing.TB, c *harness.Coordinator, readers []reader) (stop func() (answered, failed int64)) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var answered, failed atomic.Int64
	for _, read := range readers {
		running.Go(func() {
			for ctx.Err() == nil {
				if read(ctx, c) {
					answered.Add(1)
				} else if ctx.Err() == nil {
					failed.Add(1)
					time.Sleep(pollEvery)
				}
			}
		})
	}
	return func() (int64, int64) {
		cancel()
		running.Wait()
		return answered.Load(), failed.Load()
	}
}

// peakMemory is the most that the process has had resident, in MiB. It needs Linux.
func peakMemory(t testing.TB, c *harness.Coordinator) (peak int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID()))
	must(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peak)
	must(t, err)
	return peak >> 10
}

func mostFilters() []domain.AppFilter {
	filters := make([]domain.AppFilter, domain.MaxAppFilters)
	for i := range filters {
		filters[i] = domain.AppFilter{Key: "user", Value: fmt.Sprintf("u%03d", i)}
	}
	return filters
}

// readHeavily has every kind of reader on both coordinators, 50 ms from PostgreSQL.
func readHeavily(tr *trial) {
	for i := range filteredWorkers {
		w := tr.newWorker(fmt.Sprint("filtered-", i), tr.storeURLs[0])
		w.config.Record.Spec.AppFilters = mostFilters()
		tr.record.diedAt[w.config.Record.Authority] = time.Time{}
		w.start()
	}
	tr.awaitFleet(len(tr.record.diedAt), 0)
	tr.databaseLink.Delay(50 * time.Millisecond)
	defer tr.databaseLink.Delay(0)
	for _, c := range tr.coordinators {
		stop := keepReading(tr.t, c, allReaders)
		defer func() {
			answered, failed := stop()
			peak := peakMemory(tr.t, c)
			tr.t.Logf("%d reads answered, %d failed; %d MiB at the peak", answered, failed, peak)
			if answered == 0 || failed > 0 || peak > memoryCap {
				tr.t.Errorf("want every read answered, within %d MiB", memoryCap)
			}
		}()
	}
	tr.churn()
	for end := time.Now().Add(tr.form.outage); time.Now().Before(end); time.Sleep(pollEvery) {
		for _, c := range tr.coordinators {
			if status := c.Probe("/health/readyz"); status != http.StatusOK {
				tr.t.Errorf("readyz = %d, want 200", status)
			}
			if status, err := c.Client.Status(tr.t.Context()); err != nil || status.DatabaseError != nil {
				tr.t.Errorf("status = %+v, %v; want the database in order", status, err)
			}
		}
	}
}

// BenchmarkChangeBesideReaders times a cordon until a subscriber has it, among 3,000
// workers, alone and beside readers in turns. Run it with -benchtime 1x.
func BenchmarkChangeBesideReaders(b *testing.B) {
	c, link, _ := startLargeFleet(b)
	events := c.Record()
	change := func(b *testing.B) time.Duration {
		start, reason := time.Now(), time.Now().String()
		_, err := harness.Send(b.Context(), http.MethodPost, c.URL+"/graphql",
			fmt.Sprintf(`{"query": "mutation { cordonWorker(authority: \"worker-1000\", reason: \"%s\") { __typename } }"}`, reason), "Authorization", harness.Secret)
		must(b, err)
		var arrivedAt time.Time
		c.Await("the cordon's event", func() (found bool) {
			_, arrivedAt, found = events.First(func(e client.Event) bool { return e.Note != nil && strings.Contains(*e.Note, reason) })
			return found
		})
		return arrivedAt.Sub(start)
	}
	sample := func(b *testing.B, span time.Duration) (times []time.Duration) {
		for end := time.Now().Add(span); time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
			times = append(times, change(b))
		}
		return times
	}
	for _, mix := range []struct {
		name    string
		readers []reader
		delay   time.Duration
	}{
		{"small, 50 ms away", smallReaders, 50 * time.Millisecond},
		{"small", smallReaders, 0},
		{"windows", []reader{byPost(manyWindows)}, 0},
		{"filters", []reader{byPost(manyFilters)}, 0},
		{"pages", []reader{byPost(manyPages)}, 0},
		{"lists", listReaders, 0},
		{"all", allReaders, 0},
		{"all, 50 ms away", allReaders, 50 * time.Millisecond},
	} {
		b.Run(mix.name, func(b *testing.B) {
			link.Delay(mix.delay)
			var alone, beside []time.Duration
			var answers, failures int64
			for range 2 {
				alone = append(alone, sample(b, 2*time.Second)...)
				stop := keepReading(b, c, mix.readers)
				beside = append(beside, sample(b, 5*time.Second)...)
				answered, failed := stop()
				answers, failures = answers+answered, failures+failed
			}
			slices.Sort(alone)
			slices.Sort(beside)
			median := func(times []time.Duration) float64 { return times[len(times)/2].Seconds() * 1000 }
			for unit, value := range map[string]float64{
				"ns/op": 0, "ms-alone": median(alone), "ms-beside": median(beside), "ratio": median(beside) / median(alone),
				"ms-p90-alone": median(alone[len(alone)*4/5:]), "ms-p90-beside": median(beside[len(beside)*4/5:]),
				"answers": float64(answers), "failures": float64(failures), "peak-MiB": float64(peakMemory(b, c)),
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}

// BenchmarkHeavyQuery times each heavy query alone, among 3,000 workers.
func BenchmarkHeavyQuery(b *testing.B) {
	c, _, postgres := startLargeFleet(b)
	run := func(name, query string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if !byPost(query)(b.Context(), c) {
					b.Error("no answer")
				}
			}
			b.ReportMetric(float64(peakMemory(b, c)), "peak-MiB")
		})
	}
	run("pages", manyPages)
	run("windows", manyWindows)
	run("filters", manyFilters)
	postgres.Exec(b, `INSERT INTO rollcall_events SELECT (jsonb_populate_record(e, jsonb_build_object('seq', n * 10000 + seq))).*
		FROM rollcall_events e, generate_series(1, 250) n WHERE authority < 'worker-1000'; ANALYZE`)
	run("history, 250 events each", `{ workers(first: 1000) { nodes { history(limit: 240) { occurredAt } } } }`)
}

func startLargeFleet(b *testing.B) (*harness.Coordinator, *adaptertest.Proxy, *pgtest.Server) {
	postgres := pgtest.Start(b)
	link := adaptertest.StartProxy(b, postgres.Addr())
	c := harness.StartCoordinator(b, "--database", postgres.Via(link.Addr()).URL(), "--direct-timeout", "1h")
	registrar, err := direct.NewRegistrar(c.URL, harness.Secret)
	must(b, err)
	var joins errgroup.Group
	joins.SetLimit(16)
	for i := range 3000 {
		record := harness.SampleRecord(fmt.Sprintf("worker-%04d", i))
		if record.InstanceID = record.Authority; i < filteredWorkers {
			record.Spec.AppFilters = mostFilters()
		}
		joins.Go(func() error {
			_, err := registrar.Register(b.Context(), record)
			return err
		})
	}
	must(b, joins.Wait())
	postgres.Exec(b, "ANALYZE")
	return c, link, postgres
}
