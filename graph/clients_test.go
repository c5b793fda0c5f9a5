package graph_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// stream reads one operation's responses. Its error is io.EOF after "complete",
// and any other if the connection is dropped.
type stream struct {
	t    testing.TB
	read func() (response, error)
}

func (s stream) next() response {
	s.t.Helper()
	r, err := s.read()
	must(s.t, err)
	return r
}

// A subscriber returns once the server has taken the operation.
type subscriber func(f *fleet, token, query string, vars variables) stream

func onEachTransport(t *testing.T, test func(*testing.T, subscriber)) {
	t.Parallel()
	for name, subscribe := range map[string]subscriber{"websocket": overWebSocket, "sse": overSSE} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, subscribe)
		})
	}
}

func overSSE(f *fleet, token, query string, vars variables) stream {
	f.t.Helper()
	reply := f.request(http.MethodPost, body(query, vars), "Authorization", "Bearer "+token, "Accept", "text/event-stream")
	f.t.Cleanup(func() { _ = reply.Body.Close() })
	if kind := reply.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		f.t.Fatalf("status %d with %s, want an event stream", reply.StatusCode, kind)
	}
	lines := bufio.NewReader(reply.Body)
	return stream{f.t, func() (r response, _ error) {
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return r, io.ErrUnexpectedEOF
			}
			if line == "event: complete\n" {
				return r, io.EOF
			}
			if data, found := strings.CutPrefix(line, "data: "); found {
				return r, json.Unmarshal([]byte(data), &r)
			}
		}
	}}
}

func overWebSocket(f *fleet, token, query string, vars variables) stream {
	f.t.Helper()
	s := f.connect(token)
	s.subscribe("1", query, vars)
	early := s.settle()
	return stream{f.t, func() (r response, err error) {
		var m message
		if len(early) > 0 {
			m, early = early[0], early[1:]
		} else if m, err = s.receive(); err != nil {
			return r, dropped{websocket.CloseStatus(err)}
		}
		if m.Type == "complete" {
			return r, io.EOF
		}
		return m.response(f.t), nil
	}}
}

type dropped struct{ code websocket.StatusCode }

func (d dropped) Error() string { return "closed with " + d.code.String() }

type message struct {
	Type, ID string
	Payload  json.RawMessage
}

func (m message) response(t testing.TB) (r response) {
	t.Helper()
	if m.Type == "error" {
		must(t, json.Unmarshal(m.Payload, &r.Errors))
	} else {
		must(t, json.Unmarshal(m.Payload, &r))
	}
	return r
}

type socket struct {
	t    testing.TB
	ctx  context.Context
	conn *websocket.Conn
}

func (f *fleet) tryDial(header http.Header, subprotocol string) (*socket, int) {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	//nolint:bodyclose // the library closes it
	conn, reply, err := websocket.Dial(ctx, f.url, &websocket.DialOptions{HTTPClient: f.client, HTTPHeader: header, Subprotocols: []string{subprotocol}})
	if reply == nil {
		f.t.Fatal(err)
	}
	if err != nil {
		return nil, reply.StatusCode
	}
	conn.SetReadLimit(-1)
	f.t.Cleanup(func() { _ = conn.CloseNow() })
	return &socket{f.t, ctx, conn}, reply.StatusCode
}

func (f *fleet) dial(header http.Header) *socket {
	f.t.Helper()
	s, status := f.tryDial(header, "graphql-transport-ws")
	if s == nil {
		f.t.Fatalf("handshake status = %d", status)
	}
	return s
}

func (f *fleet) connect(token string) *socket {
	f.t.Helper()
	s := f.dial(nil)
	s.send(variables{"type": "connection_init", "payload": variables{"Authorization": "Bearer " + token}})
	s.expect("connection_ack")
	return s
}

func (s *socket) send(m variables) {
	s.t.Helper()
	must(s.t, wsjson.Write(s.ctx, s.conn, m))
}

func (s *socket) subscribe(id, query string, vars variables) {
	s.t.Helper()
	s.send(variables{"type": "subscribe", "id": id, "payload": json.RawMessage(body(query, vars))})
}

// settle returns, with what came meanwhile, once the server has acted on all that was sent.
func (s *socket) settle() (messages []message) {
	s.t.Helper()
	s.send(variables{"type": "ping"})
	for {
		m, err := s.receive()
		must(s.t, err)
		if m.Type == "pong" {
			return messages
		}
		messages = append(messages, m)
	}
}

func (s *socket) receive() (m message, err error) {
	err = wsjson.Read(s.ctx, s.conn, &m)
	return m, err
}

func (s *socket) expect(kind string) message {
	s.t.Helper()
	m, err := s.receive()
	if err != nil || m.Type != kind {
		s.t.Fatalf("got %s %s (error %v), want %s", m.Type, m.Payload, err, kind)
	}
	return m
}

func (s *socket) expectClose(code websocket.StatusCode) {
	s.t.Helper()
	if m, err := s.receive(); websocket.CloseStatus(err) != code {
		s.t.Errorf("got %s %s (error %v), want a close with %d", m.Type, m.Payload, err, code)
	}
}
