package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// defaultSilence gives a ping every 5 s, and lets two go unanswered.
const defaultSilence = 15 * time.Second

// Close codes of graphql-transport-ws.
const (
	closeUnauthorized = 4401
	closeForbidden    = 4403
)

type message struct {
	Type    string          `json:"type"`
	ID      string          `json:"id,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

// Subscribe runs a subscription on one WebSocket. It yields nil data once the
// subscription has been sent, then the data of each result, and last an error.
func (c *Client) Subscribe(ctx context.Context, query string, variables any) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		if err := c.stream(ctx, operation{query, variables}, func(data json.RawMessage) bool { return yield(data, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (c *Client) stream(ctx context.Context, op operation, yield func(json.RawMessage) bool) error {
	payload, err := json.Marshal(op)
	if err != nil {
		return err
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	var pinger sync.WaitGroup
	defer pinger.Wait()
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	err = wsjson.Write(ctx, conn, message{Type: "connection_init"})
	for err == nil {
		var m message
		if m, err = c.read(ctx, conn); err != nil {
			break
		}
		switch m.Type {
		case "connection_ack":
			pinger.Go(func() { c.ping(ctx, conn) })
			if err = wsjson.Write(ctx, conn, message{"subscribe", "1", payload}); err == nil && !yield(nil) {
				return nil
			}
		case "ping":
			err = wsjson.Write(ctx, conn, message{Type: "pong"})
		case "next", "error":
			var data json.RawMessage
			if data, err = m.data(); err == nil && !yield(data) {
				return nil
			}
		case "complete":
			err = fmt.Errorf("the coordinator ended the subscription: %w", io.EOF)
		}
	}
	return err
}

func (m message) data() (json.RawMessage, error) {
	var r result
	target := any(&r)
	if m.Type == "error" {
		target = &r.Errors
	}
	if err := json.Unmarshal(m.Payload, target); err != nil {
		return nil, err
	}
	return r.Data, r.into(nil)
}

func (c *Client) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Silence)
	defer cancel()
	//nolint:bodyclose // Dial closes it.
	conn, reply, err := websocket.Dial(ctx, c.endpoint.String(), &websocket.DialOptions{
		HTTPClient:   c.http,
		HTTPHeader:   c.header(),
		Subprotocols: []string{"graphql-transport-ws"},
	})
	switch {
	case err == nil:
		conn.SetReadLimit(maxReplyBytes)
		return conn, nil
	case reply != nil && reply.StatusCode != http.StatusSwitchingProtocols:
		return nil, c.refused(reply.StatusCode)
	default:
		return nil, c.unreachable(err)
	}
}

func (c *Client) read(ctx context.Context, conn *websocket.Conn) (m message, err error) {
	readCtx, cancel := context.WithTimeout(ctx, c.config.Silence)
	defer cancel()
	err = wsjson.Read(readCtx, conn, &m)
	closed, _ := errors.AsType[websocket.CloseError](err)
	switch {
	case err == nil:
	case closed.Code == closeUnauthorized || closed.Code == closeForbidden:
		err = newError(Unauthenticated, closed.Reason)
	case ctx.Err() == nil && readCtx.Err() != nil:
		err = fmt.Errorf("the coordinator has been silent for %s", c.config.Silence)
	}
	return m, err
}

// ping ignores a failed write, since read then fails too.
func (c *Client) ping(ctx context.Context, conn *websocket.Conn) {
	ticker := time.NewTicker(c.config.Silence / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = wsjson.Write(ctx, conn, message{Type: "ping"})
		}
	}
}
