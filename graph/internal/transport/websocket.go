package transport

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/graph/internal/engine"
)

const (
	subprotocol = "graphql-transport-ws"
	// maxInitBytes bounds what a client may send before it has shown a token.
	maxInitBytes = 64 << 10
	// closeTimeout is how long a client can hold up a shutdown.
	closeTimeout = 2 * time.Second
)

// The ways to close a connection. Clients of the protocol reconnect after the first four.
var (
	closeGoingAway   = websocket.CloseError{Code: websocket.StatusGoingAway, Reason: "The coordinator is stopping, or one of its tokens has been replaced"}
	closeTryAgain    = websocket.CloseError{Code: websocket.StatusTryAgainLater, Reason: "UNAVAILABLE: resume from your last cursor"}
	closeForbidden   = websocket.CloseError{Code: 4403, Reason: "UNAUTHENTICATED: the token is missing, wrong or expired"}
	closeInitTimeout = websocket.CloseError{Code: 4408, Reason: "Connection initialisation timeout"}
	closeBadMessage  = websocket.CloseError{Code: 4400, Reason: "Not a message of " + subprotocol}
	closeNoInit      = websocket.CloseError{Code: 4401, Reason: "Unauthorized: send connection_init first"}
	closeSubprotocol = websocket.CloseError{Code: 4406, Reason: "Subprotocol not acceptable: use " + subprotocol}
	closeDuplicateID = websocket.CloseError{Code: 4409, Reason: "Subscriber for this id already exists"}
	closeSecondInit  = websocket.CloseError{Code: 4429, Reason: "Too many initialisation requests"}
)

type message struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Payload json.RawMessage `json:"payload"`
}

// connection is one client of graphql-transport-ws.
type connection struct {
	*Handler
	socket *socket
	// end closes the connection. Its cause is a [websocket.CloseError], unless the peer has gone.
	end func(cause error)
	// goroutines are the reader, the pings and the operations.
	goroutines sync.WaitGroup
	operations operations
}

func (h *Handler) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := acceptSocket(w, r, subprotocol, h.ClientTimeout)
	if err != nil {
		return // the library has answered
	}
	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	c := &connection{Handler: h, socket: socket, end: end, operations: operations{byID: map[string]*running{}}}
	c.spawn(func() { end(c.read(ctx, r)) })
	c.ping(ctx)

	closing, sendClose := errors.AsType[websocket.CloseError](context.Cause(ctx))
	if r.Context().Err() != nil {
		closing, sendClose = closeGoingAway, true
	}
	if sendClose {
		cutOff := time.AfterFunc(closeTimeout, func() { _ = socket.wire.Close() })
		_ = socket.Close(closing.Code, closing.Reason) // the peer need not answer
		cutOff.Stop()
	}
	_ = socket.CloseNow() // fails if it is closed already
	c.goroutines.Wait()
}

// spawn runs work in a goroutine. A panic there closes only this connection.
func (c *connection) spawn(work func()) {
	c.goroutines.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				errs := c.Engine.Errors(context.Background(), engine.Panicked(cause))
				c.end(websocket.CloseError{Code: websocket.StatusInternalError, Reason: errs[0].Message})
			}
		}()
		work()
	})
}

// ping returns when ctx ends. The socket's read deadline notices a missing answer.
func (c *connection) ping(ctx context.Context) {
	ticker := time.NewTicker(c.pingInterval())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			c.spawn(func() {
				// Not ctx: to cancel a write would cut the connection before its close frame.
				wait, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.ClientTimeout)
				defer cancel()
				_ = c.socket.Ping(wait)
			})
		}
	}
}

// read serves the client's messages, and returns why the connection must close.
func (c *connection) read(ctx context.Context, handshake *http.Request) error {
	grant, err := c.initialise(handshake)
	if err != nil {
		return err
	}
	ctx, cancel := untilExpiry(ctx, grant)
	defer cancel()
	context.AfterFunc(ctx, func() { c.closeIfExpired(ctx) })
	c.socket.SetReadLimit(maxRequestBytes)
	for {
		message, err := c.receive()
		switch {
		case err != nil:
		case message.Type == "subscribe":
			err = c.start(ctx, grant, message)
		case message.Type == "complete":
			c.operations.stop(message.ID)
		case message.Type == "connection_init":
			err = closeSecondInit
		default:
			err = closeBadMessage
		}
		if err != nil {
			return err
		}
	}
}

// receive returns the next message that is not a ping or a pong.
func (c *connection) receive() (message, error) {
	for {
		data, err := c.socket.receive(&c.arrivals)
		if errors.Is(err, errCrowded) {
			return message{}, closeTryAgain
		}
		if err != nil {
			return message{}, context.Canceled // the library has sent any close frame that is due
		}
		var m message
		if json.Unmarshal(data, &m) != nil {
			return m, closeBadMessage
		}
		switch m.Type {
		case "ping":
			if err := c.socket.send(`{"type":"pong"`, nil); err != nil {
				return m, err
			}
		case "pong":
		default:
			return m, nil
		}
	}
}

func (c *connection) initialise(handshake *http.Request) (domain.Grant, error) {
	if c.socket.Subprotocol() != subprotocol {
		return domain.Grant{}, closeSubprotocol
	}
	c.socket.SetReadLimit(maxInitBytes)
	timeout := time.AfterFunc(c.pingInterval(), func() { c.end(closeInitTimeout) })
	defer timeout.Stop()
	message, err := c.receive()
	switch {
	case err != nil:
		return domain.Grant{}, err
	case message.Type == "subscribe":
		return domain.Grant{}, closeNoInit
	case message.Type != "connection_init":
		return domain.Grant{}, closeBadMessage
	}
	grant, err := c.Authenticate(withInitToken(handshake, message.Payload))
	if err != nil {
		// A gateway puts its user's token in the payload, and its own on the handshake.
		grant, err = c.Authenticate(handshake)
	}
	if err != nil {
		return domain.Grant{}, closeForbidden
	}
	return grant, c.socket.send(`{"type":"connection_ack"`, nil)
}

// withInitToken lets a token in connection_init stand in for the handshake's.
func withInitToken(handshake *http.Request, payload json.RawMessage) *http.Request {
	var fields struct { // JSON matches these in any letter case
		Authorization string
		Token         string `json:"X-BackendAI-Token"`
	}
	_ = json.Unmarshal(payload, &fields) // a payload of any other form has no token
	if strings.TrimSpace(fields.Authorization+fields.Token) == "" {
		return handshake
	}
	request := handshake.Clone(handshake.Context())
	request.Header.Set("Authorization", fields.Authorization)
	request.Header.Set("X-BackendAI-Token", fields.Token)
	return request
}
