package metrics

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/appproxy-discovery/rollcall/adapters/internal/turns"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	metaPrefix = "__meta_rollcall_"
	// maxListings bounds those served at once, since each holds every target.
	maxListings = 2
)

type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// NewDiscoveryHandler serves Prometheus's HTTP service discovery: one target for
// each address that an instance of an ALIVE worker announces. While the database
// is down it answers 503, and Prometheus keeps the targets that it has.
func NewDiscoveryHandler(coordinator *application.Coordinator) http.Handler {
	readers := turns.New(maxListings)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := readers.Do(r.Context(), func() error {
			groups, err := allTargets(r.Context(), coordinator)
			if err == nil {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(groups) // fails only if the client has gone
			}
			return err
		})
		if err != nil {
			http.Error(w, "the database does not answer, or there are too many readers", http.StatusServiceUnavailable)
		}
	})
}

func allTargets(ctx context.Context, coordinator *application.Coordinator) ([]targetGroup, error) {
	groups := []targetGroup{}
	query := domain.WorkerQuery{Filter: domain.WorkerFilter{Statuses: []domain.Status{domain.Alive}}, Limit: domain.MaxPageSize}
	for {
		page, err := coordinator.Workers(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, worker := range page.Workers {
			coordinator.YieldToChanges()
			groups = append(groups, targetsOf(worker)...)
			query.After = new(worker.SortKey())
		}
		if !page.More {
			return groups, nil
		}
	}
}

// targetsOf takes the newest instance's labels for an address that several share.
func targetsOf(w domain.Worker) (groups []targetGroup) {
	seen := map[string]bool{}
	for _, instance := range slices.Backward(w.CurrentInstances()) {
		address, ok := scrapeAddress(instance.PrometheusAddress, instance.Spec.Hostname)
		if ok && !seen[address] && !slices.Contains(w.RetiredIDs, instance.InstanceID) {
			seen[address] = true
			groups = append(groups, targetGroup{[]string{address}, labelsOf(w, instance)})
		}
	}
	return groups
}

var (
	hostName       = regexp.MustCompile(`^[\w.:%-]+$`)
	notInLabelName = regexp.MustCompile(`\W`)
)

// scrapeAddress mends what Backend.AI writes: IPv6 without brackets, and the
// address that it binds rather than one that can be reached.
func scrapeAddress(announced, hostname string) (string, bool) {
	colon := strings.LastIndexByte(announced, ':')
	if colon < 0 {
		return "", false
	}
	host, port := strings.Trim(announced[:colon], "[]"), announced[colon+1:]
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = strings.Trim(hostname, "[]")
	}
	_, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), err == nil && hostName.MatchString(host)
}

// labelsOf keeps a worker's own labels under a prefix, so that none can set
// __address__ or job.
func labelsOf(w domain.Worker, instance domain.Instance) map[string]string {
	labels := map[string]string{
		"authority":                  w.Authority,
		metaPrefix + "hostname":      instance.Spec.Hostname,
		metaPrefix + "protocol":      instance.Spec.Protocol.Wire(),
		metaPrefix + "frontend_mode": instance.Spec.FrontendMode.Wire(),
		metaPrefix + "tls":           strconv.FormatBool(instance.Spec.TLSListen),
		metaPrefix + "cordoned":      strconv.FormatBool(w.Cordon != nil),
		metaPrefix + "version":       instance.Version,
	}
	for _, name := range slices.Sorted(maps.Keys(instance.Labels)) {
		labels[metaPrefix+"label_"+notInLabelName.ReplaceAllString(name, "_")] = instance.Labels[name]
	}
	return labels
}
