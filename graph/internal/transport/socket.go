package transport

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// socket is a WebSocket whose writes have a deadline, whose peer must answer
// pings, and which sends a burst of messages in one system call.
type socket struct {
	*websocket.Conn
	wire *wire
	// mu lets one burst out at a time, and guards message.
	mu      sync.Mutex
	message []byte
}

func acceptSocket(w http.ResponseWriter, r *http.Request, subprotocol string, timeout time.Duration) (*socket, error) {
	wire := &wire{timeout: timeout}
	conn, err := websocket.Accept(hijacker{w, wire}, r, &websocket.AcceptOptions{
		Subprotocols:       []string{subprotocol},
		InsecureSkipVerify: true, // Authenticate has checked the origin
		OnPongReceived:     func(context.Context, []byte) { wire.extendReadDeadline() },
	})
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, wire: wire}, nil
}

// receive extends the read deadline, as a pong does.
func (s *socket) receive(arrivals *arrivals) ([]byte, error) {
	s.wire.extendReadDeadline()
	_, message, err := s.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	return arrivals.readAll(message)
}

// send writes each payload as one JSON message: head, the payload and a closing
// brace. It closes a socket on which it fails.
func (s *socket) send(head string, payloads ...[]byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(payloads) && err == nil; i++ {
		if len(payloads[i]) > copiedBytes {
			err = s.sendLarge([]byte(head), payloads[i], []byte("}"))
			continue
		}
		s.wire.hold(i < len(payloads)-1)
		s.message = append(append(append(s.message[:0], head...), payloads[i]...), '}')
		err = s.Write(context.Background(), websocket.MessageText, s.message)
	}
	if cap(s.message) > keptBufferBytes {
		s.message = nil
	}
	if err != nil {
		_ = s.wire.Close() // the write's error is the one to return
	}
	return err
}

// sendLarge writes one message without copying its parts.
func (s *socket) sendLarge(parts ...[]byte) error {
	s.wire.hold(false)
	message, err := s.Writer(context.Background(), websocket.MessageText)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := message.Write(part); err != nil {
			return err
		}
	}
	return message.Close()
}

// keptBufferBytes is what an idle socket may keep: enough for a common event.
const keptBufferBytes = 4 << 10

// wire is the connection under a socket.
type wire struct {
	net.Conn
	timeout time.Duration
	// mu guards holding and held, since the library writes pongs by itself.
	mu      sync.Mutex
	holding bool
	held    []byte
}

func (w *wire) extendReadDeadline() {
	_ = w.SetReadDeadline(time.Now().Add(w.timeout)) // on a closed connection the read fails too
}

// hold buffers writes while holding is true. The next write after that flushes them.
func (w *wire) hold(holding bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holding = holding
}

func (w *wire) Write(p []byte) (int, error) {
	due := w.due(p)
	if len(due) == 0 {
		return len(p), nil
	}
	if err := w.SetWriteDeadline(time.Now().Add(w.timeout)); err != nil {
		return 0, err
	}
	if _, err := w.Conn.Write(due); err != nil {
		return 0, err
	}
	return len(p), nil
}

// due takes p, and returns what is to be written now.
func (w *wire) due(p []byte) (due []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.holding && w.held == nil {
		return p
	}
	w.held = append(w.held, p...)
	if !w.holding {
		due, w.held = w.held, nil
	}
	return due
}

// hijacker puts a wire between the library and the connection.
type hijacker struct {
	http.ResponseWriter
	wire *wire
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.wire.Conn = conn
	buffers.Writer.Reset(h.wire)
	return h.wire, buffers, nil
}
