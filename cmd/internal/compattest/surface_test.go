package compattest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

func TestWhatACoordinatorServesOnlyGrows(t *testing.T) {
	t.Parallel()
	f := newFleet(t, attached)
	c := f.coordinator(harness.ThisBuild)
	f.populate(c)
	// In a fixed order, since the later ones change the fleet.
	t.Run("metrics", func(t *testing.T) { metricFacts(t, c).Keep(t, "metrics.txt") })
	t.Run("webhooks", func(t *testing.T) { webhookFacts(t, f, c).Keep(t, "webhooks.txt") })
	t.Run("routes", func(t *testing.T) { routeFacts(t, c).Keep(t, "routes.txt") })
	t.Run("output", func(t *testing.T) { outputFacts(t, c).Keep(t, "output.txt") })
	t.Run("bridge", func(t *testing.T) { bridgeFacts(t, f, c).Keep(t, "bridge.txt") })
}

// addShape notes the keys in some JSON, and the types of their values. A null is no
// type: no reader breaks if a value comes in its place.
func (f Facts) addShape(subject string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, field := range value {
			f.Add(subject+"."+key, "exists")
			f.addShape(subject+"."+key, field)
		}
	case []any:
		for _, item := range value {
			f.addShape(subject+"[]", item)
		}
	case float64:
		f.Add(subject, "number")
	default:
		f.Add(subject, fmt.Sprintf("%T", value))
	}
}

func metricFacts(t *testing.T, c *harness.Coordinator) Facts {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(c.Call(http.MethodGet, "/metrics", nil)))
	must(t, err)
	facts := Facts{}
	for name, family := range families {
		if !strings.HasPrefix(name, "rollcall_") {
			continue
		}
		facts.Add(name, strings.ToLower(family.GetType().String()))
		for _, series := range family.GetMetric() {
			// One more label would break a query that matches two series.
			var labels []string
			for _, label := range series.GetLabel() {
				labels = append(labels, label.GetName())
				if name := label.GetName(); name != "backend" && name != "webhook" { // these hold addresses
					facts.Add(family.GetName(), name+"="+label.GetValue())
				}
			}
			facts.Add(name, "labels {"+strings.Join(labels, ",")+"}")
		}
	}
	return facts
}

// undescribed are the routes that the OpenAPI file leaves out.
var undescribed = []string{
	"POST /graphql", "GET /graphql?query=%7B__typename%7D", "GET /metrics", "GET /metrics/service_discovery",
	"GET /health/livez", "GET /health/readyz", "GET /", "GET /playground", "GET /playground/", "GET /embed/rollcall.js",
}

func routeFacts(t *testing.T, c *harness.Coordinator) Facts {
	routes := slices.Clone(undescribed)
	for path, operations := range at(call(t, http.MethodGet, c.URL+"/api/openapi.json", ""), "paths").(map[string]any) {
		for method := range operations.(map[string]any) {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	bodies := map[string]string{"POST /graphql": `{"query": "{ __typename }"}`, "PUT /api/worker": registration("overlapping")}
	changeable := workerField(t, c, "overlapping", "rowId").(string)
	facts := Facts{}
	for _, route := range slices.Sorted(slices.Values(routes)) {
		method, path, _ := strings.Cut(route, " ")
		ids := []string{changeable}
		if method == http.MethodGet && strings.Contains(path, "{id}") {
			// Between them, these two have every field of a worker and of a circuit.
			ids = []string{pgtest.PortWorkerID, pgtest.WildcardWorkerID}
		}
		for _, id := range ids {
			for who, header := range map[string][]string{
				"no token":       nil,
				"the read token": {"Authorization", "Bearer " + readToken},
				"the secret":     {"X-BackendAI-Token", harness.Secret},
			} {
				r := send(t, method, c.URL+strings.Replace(path, "{id}", id, 1), bodies[route], append(header, "X-Rollcall-Instance", "caller")...)
				facts.Add(route, strings.TrimSpace(fmt.Sprintf("%s gets %d %s", who, r.Status, r.ContentType)))
				if r.ContentType == "application/json" && r.Status == http.StatusOK && path != "/api/openapi.json" {
					facts.addShape(route+" ", decode(t, r.Body))
				}
			}
		}
	}
	refusal := send(t, http.MethodPut, c.URL+"/api/worker", "{}", "X-BackendAI-Token", harness.Secret)
	facts.addShape(fmt.Sprint("a reply of ", refusal.Status, " "), decode(t, refusal.Body))
	return facts
}

// bridgeFacts has what a stock worker is told, from its start to its stop.
func bridgeFacts(t *testing.T, f *fleet, c *harness.Coordinator) Facts {
	address, flags := f.bridgeFlags(c)
	harness.Start(t, flags...)
	facts, url := Facts{}, "http://"+address+"/api/worker"
	worker := call(t, http.MethodPut, url, registration(pgtest.PortWorker))
	facts.addShape("PUT /api/worker ", worker)
	for _, route := range []string{"GET /{id}/circuits", "PATCH /{id}", "GET /{id}", "DELETE /{id}"} {
		method, path, _ := strings.Cut(route, " ")
		facts.addShape(method+" /api/worker"+path+" ", call(t, method, url+strings.Replace(path, "{id}", at(worker, "id").(string), 1), ""))
	}
	return facts
}

// outputFacts has the JSON that scripts read from the command line.
func outputFacts(t *testing.T, c *harness.Coordinator) Facts {
	facts := Facts{}
	for _, args := range [][]string{
		{"workers"}, {"history", "--limit", "0", "--kind", "status,spec,cordon,instances"}, {"status"}, {"refresh"}, {"doctor"},
		{"cordon", "in-redis", "--for", "1h"}, {"uncordon", "in-redis"}, {"retire", "stopped"},
	} {
		facts.addShape(args[0]+" ", decode(t, harness.Run(t, c.Flags(append(args, "-o", "json")...)...).Stdout))
	}
	head := eventCursor(t, c)
	log, _, _ := strings.Cut(head, "-")
	watch := harness.Start(t, c.Flags("watch", "--after", log+"-0", "--kind", "status,spec,cordon,instances", "-o", "json")...)
	last := `"` + head + `"`
	watch.Await("watch to print the whole log", func() bool { return strings.Contains(watch.Stdout(), last) && strings.HasSuffix(watch.Stdout(), "\n") })
	for line := range strings.Lines(watch.Stdout()) {
		facts.addShape("watch ", decode(t, line))
	}
	return facts
}

func webhookFacts(t *testing.T, f *fleet, c *harness.Coordinator) Facts {
	facts := Facts{}
	for _, body := range f.webhook.catchUp(t, c) {
		facts.addShape(fmt.Sprint(at(body, "type"), " "), body)
	}
	return facts
}
