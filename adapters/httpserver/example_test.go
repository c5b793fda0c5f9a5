package httpserver_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/access"
	"github.com/appproxy-discovery/rollcall/adapters/httpserver"
	"github.com/appproxy-discovery/rollcall/adapters/memory"
	"github.com/appproxy-discovery/rollcall/adapters/webui"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/graph"
)

// A host application serves the fleet page and the API under /rollcall/, and
// gives its own users tokens that can only read, and not for long.
func ExampleNewHandler() {
	const secret, readToken = "keep-me-on-the-server", "keep-me-there-too"
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	coordinator, err := application.NewCoordinator(application.CoordinatorConfig{Store: memory.NewStore(), Log: slog.New(slog.DiscardHandler)})
	check(err)
	go func() { check(coordinator.Run(ctx)) }()
	<-coordinator.Started()

	guard, err := access.New(access.Config{Secret: secret, ReadToken: readToken})
	check(err)
	mux := http.NewServeMux()
	mux.Handle("/rollcall/", http.StripPrefix("/rollcall", httpserver.NewHandler(httpserver.Routes{
		Guard:   guard,
		GraphQL: graph.NewHandler(coordinator, graph.Config{Authenticate: guard.AuthenticateRequest}),
		UI:      webui.NewHandler(),
		Ready:   coordinator.Ready,
	})))
	host := httptest.NewServer(mux)
	defer host.Close()

	token, err := access.MintViewerToken(readToken, 15*time.Minute)
	check(err)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, host.URL+"/rollcall/graphql",
		strings.NewReader(`{"query": "{ viewer { role } workers { count } }"}`))
	check(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := host.Client().Do(request)
	check(err)
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	check(err)
	fmt.Println(string(answer))
	// Output: {"data":{"viewer":{"role":"VIEWER"},"workers":{"count":0}}}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
