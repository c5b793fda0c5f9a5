package client_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
)

func connect(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	api, err := client.New(client.Config{URL: server.URL, Silence: 500 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	return api
}

// The server sends the one event that follows the cursor, and never another word.
func TestWatchNoticesSilenceAndResumesFromItsCursor(t *testing.T) {
	api := connect(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"graphql-transport-ws"}})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		var m struct {
			Type    string
			Payload struct{ Variables struct{ After string } }
		}
		for wsjson.Read(r.Context(), conn, &m) == nil {
			answer, ok := map[string]string{
				"connection_init": `{"type":"connection_ack"}`,
				"subscribe":       fmt.Sprintf(`{"type":"next","id":"1","payload":{"data":{"workerChanged":{"event":{"cursor":"%s+"}}}}}`, m.Payload.Variables.After),
			}[m.Type]
			if ok && conn.Write(r.Context(), websocket.MessageText, []byte(answer)) != nil {
				return
			}
		}
	})
	enough := errors.New("enough")
	var cursors []string
	err := api.Watch(t.Context(), client.Watch{After: "start"}, slog.New(slog.DiscardHandler), func(e client.Event) error {
		if cursors = append(cursors, e.Cursor); len(cursors) == 3 {
			return enough
		}
		return nil
	})
	if want := []string{"start+", "start++", "start+++"}; !errors.Is(err, enough) || !slices.Equal(cursors, want) {
		t.Errorf("Watch = %v after %v, want %v", err, cursors, want)
	}
}

func TestAnotherServersAnswerIsNotTakenForAnEmptyFleet(t *testing.T) {
	for _, body := range []string{"<html>", `{"ok":true}`, ""} {
		api := connect(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if _, err := api.Workers(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "without a GraphQL result") {
			t.Errorf("answer %q: Workers = %v, want an error", body, err)
		}
	}
}
