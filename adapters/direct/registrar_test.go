package direct_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/direct"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/adapters/rest"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

var record = domain.Record{
	InstanceID: "first", Authority: "edge-1", Version: "1.2", PrometheusAddress: "edge-1.test:9100", Labels: map[string]string{"zone": "a"},
	Spec: domain.Spec{
		Hostname: "edge-1.test", APIPort: 10201, Protocol: domain.HTTP2, TLSListen: true, FilteredAppsOnly: true,
		FrontendMode: domain.WildcardMode, WildcardDomain: ".apps.test", WildcardTrafficPort: 443, TraefikMarkerPath: "/run/marker",
		AcceptedTraffics: []domain.TrafficKind{domain.Inference}, AppFilters: []domain.AppFilter{{Key: "session.domain_name", Value: "lab"}},
	},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func startCoordinator(t *testing.T, phase domain.DirectPhase) (*application.Coordinator, string) {
	coordinator := must(application.NewCoordinator(application.CoordinatorConfig{
		Store: memory.NewStore(), Registries: []ports.Registry{memory.NewRegistry(domain.SourceRedis)}, DirectPhase: phase, DirectTimeout: time.Hour,
	}))
	var running sync.WaitGroup
	running.Go(func() {
		if err := coordinator.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	<-coordinator.Started()
	guard := must(access.New(access.Config{Secret: "secret", ReadToken: "viewer"}))
	return coordinator, listen(t, rest.NewHandler(coordinator, rest.Config{Guard: guard}))
}

func TestTheWholeRecordReachesTheCoordinator(t *testing.T) {
	coordinator, url := startCoordinator(t, domain.DirectEnabled)
	registrar, ctx := must(direct.NewRegistrar(url+"/", "secret")), t.Context()
	id := must(registrar.Register(ctx, record))
	if err := registrar.Heartbeat(ctx, id, record.InstanceID); err != nil {
		t.Fatal(err)
	}
	instances := must(coordinator.WorkerByID(ctx, id)).Instances
	if len(instances) != 1 {
		t.Fatalf("instances = %v, want one", instances)
	}
	if diff := cmp.Diff(record, instances[0].Record); diff != "" {
		t.Errorf("record (-sent +stored):\n%s", diff)
	}

	if err := registrar.Heartbeat(ctx, uuid.New(), record.InstanceID); !errors.Is(err, domain.ErrNotFound) {
		t.Errorf("heartbeat of an unknown worker = %v, want ErrNotFound", err)
	}
	if err := errors.Join(registrar.Deregister(ctx, uuid.New(), record.InstanceID), registrar.Deregister(ctx, id, record.InstanceID)); err != nil {
		t.Fatal(err)
	}
	if got := must(coordinator.WorkerByID(ctx, id)).Status; got != domain.Lost {
		t.Errorf("status after the goodbye = %s, want LOST", got)
	}
}

func TestRefusalsAreToldApart(t *testing.T) {
	_, url := startCoordinator(t, domain.DirectDisabled)
	for token, want := range map[string]error{"wrong": domain.ErrUnauthenticated, "viewer": domain.ErrForbidden, "secret": domain.ErrRegistrationDisabled} {
		if _, err := must(direct.NewRegistrar(url, token)).Register(t.Context(), record); !errors.Is(err, want) {
			t.Errorf("Register with token %q = %v, want %v", token, err, want)
		}
	}
}

func TestWhatIsNoCoordinatorRegistersNothing(t *testing.T) {
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the secret followed a redirect") }))
	for name, handler := range map[string]http.Handler{
		"redirect":   http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect),
		"empty page": http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	} {
		if id, err := must(direct.NewRegistrar(listen(t, handler), "secret")).Register(t.Context(), record); err == nil {
			t.Errorf("Register with a %s = %v, want an error", name, id)
		}
	}
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"", "host:10200", "redis://host", "http://user:hunter2@host"} {
		_, err := direct.NewRegistrar(url, "")
		if _, ok := errors.AsType[*domain.FieldError](err); !ok || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("NewRegistrar(%q) = %v, want a field error without the password", url, err)
		}
	}
}

func TestOnlyRollcallUnderstandsAReason(t *testing.T) {
	coordinator, url := startCoordinator(t, domain.DirectEnabled)
	registrar, ctx := must(direct.NewRegistrar(url, "secret")), t.Context()
	id := must(registrar.Register(ctx, record))
	understood := must(registrar.DeregisterFor(ctx, id, record.InstanceID, domain.Refused))
	if w := must(coordinator.WorkerByID(ctx, id)); !understood || w.StatusReason != domain.Refused || !w.LostUnexpectedly() {
		t.Errorf("understood = %v, worker = %+v; want an unexpected REFUSED", understood, w)
	}
	if err := registrar.Deregister(ctx, id, record.InstanceID); err != nil || must(coordinator.WorkerByID(ctx, id)).LostUnexpectedly() {
		t.Errorf("a plain goodbye afterwards = %v, and must excuse the loss", err)
	}

	backendAI := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { must(w.Write([]byte(`{"success": true}`))) }))
	if must(must(direct.NewRegistrar(backendAI, "secret")).DeregisterFor(ctx, id, record.InstanceID, domain.Refused)) {
		t.Error("Backend.AI's reply was taken for understanding")
	}
}
