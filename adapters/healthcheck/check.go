package healthcheck

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// maxReplyBytes is all that is read of a reply. A longer body costs the connection.
	maxReplyBytes = 16 << 10
	// maxConnectionAge makes the proxy prove now and then that it still accepts connections.
	maxConnectionAge = 30 * time.Second
	// maxDials gets past the connections that a dying process's kernel still accepts.
	maxDials = 3
	// plainTimeout is that of a check whose context has no deadline.
	plainTimeout = time.Minute
)

// endpoint is what to ask, and where. It never changes.
type endpoint struct {
	address string
	dialer  *net.Dialer
	// tls is nil for plain HTTP.
	tls     func() *tls.Config
	request []byte
	// invalid says why the URL makes no request.
	invalid error
	passes  func(status int) bool
}

type connection struct {
	net.Conn
	// socket is closed instead of Conn, whose TLS goodbye could block.
	socket   net.Conn
	dialedAt time.Time
}

func (c *connection) close() {
	if c != nil {
		_ = c.socket.Close() // nothing is waiting to be written
	}
}

// attempt is how one way of asking ended.
type attempt struct {
	// held is the connection, if it can be used again.
	held *connection
	// accepted means that a new connection was.
	accepted bool
	err      error
}

// check asks on the held connection. After half the time it also asks on a new one,
// which tells a hung process from a connection that the network has dropped.
func (e *endpoint) check(ctx context.Context, held *connection) (*connection, error) {
	startedAt, timeout := time.Now(), plainTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = deadline.Sub(startedAt)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if held != nil && startedAt.Sub(held.dialedAt) > maxConnectionAge {
		held.close()
		held = nil
	}

	var hedgedAt time.Time
	hedged := make(chan attempt, 1)
	hedge := time.AfterFunc(timeout/2, func() {
		hedgedAt = time.Now()
		second := e.ask(ctx, nil)
		if second.answered() || errors.Is(second.err, ports.ErrRefused) {
			cancel()
		}
		hedged <- second
	})
	result := e.ask(ctx, held)
	if hedge.Stop() {
		hedgedAt = time.Now() // if that is past its time, we were stalled
	} else {
		if result.answered() {
			cancel()
		}
		if second := <-hedged; result.answered() {
			second.held.close()
		} else {
			result = second
		}
	}

	late := max(time.Since(startedAt)-timeout, hedgedAt.Sub(startedAt)-timeout/2)
	switch {
	case result.answered() || errors.Is(result.err, ports.ErrRefused) || !errors.Is(ctx.Err(), context.DeadlineExceeded) && time.Since(startedAt) < timeout:
		return result.held, result.err
	case late > timeout/4:
		return nil, fmt.Errorf("%w for %s", ports.ErrStalled, late.Round(time.Millisecond))
	case result.accepted:
		return nil, fmt.Errorf("%w in %s", ports.ErrHung, timeout.Round(10*time.Millisecond))
	}
	return nil, fmt.Errorf("no answer, and no new connection, in %s: %w", timeout.Round(10*time.Millisecond), context.DeadlineExceeded)
}

func (a attempt) answered() bool { return a.err == nil || errors.Is(a.err, ports.ErrBadAnswer) }

// ask takes a closed connection to mean only that it must dial again.
func (e *endpoint) ask(ctx context.Context, conn *connection) (a attempt) {
	if a.err = e.invalid; a.err != nil {
		return a
	}
	for dials := 0; dials < maxDials; conn = nil {
		if conn == nil {
			dials++
			conn, a.err = e.dial(ctx)
			a.accepted = a.err == nil
		}
		if conn != nil {
			a.held, a.err = e.exchange(ctx, conn)
		}
		if !closedByPeer(a.err) || ctx.Err() != nil {
			break
		}
	}
	return a
}

func closedByPeer(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// dial leaves the TLS handshake to the first write, since a hung process accepts a
// connection and then shakes no hands.
func (e *endpoint) dial(ctx context.Context) (*connection, error) {
	// A dial needs a deep stack, which the probe's own goroutine would then keep.
	var socket net.Conn
	var err error
	var dialing sync.WaitGroup
	dialing.Go(func() { socket, err = e.dialer.DialContext(ctx, "tcp", e.address) })
	dialing.Wait()
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, ports.ErrRefused
	case err != nil:
		return nil, err
	case e.tls != nil:
		return &connection{tls.Client(socket, e.tls()), socket, time.Now()}, nil
	}
	return &connection{socket, socket, time.Now()}, nil
}

// readers are shared, since a probe needs one only for the moment of a reply.
var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// exchange returns the connection if it can be used again, and else closes it.
func (e *endpoint) exchange(ctx context.Context, conn *connection) (held *connection, err error) {
	stop := context.AfterFunc(ctx, conn.close)
	reader := readers.Get().(*bufio.Reader)
	defer func() {
		if !stop() || held == nil {
			held = nil
			conn.close()
		}
		reader.Reset(nil)
		readers.Put(reader)
	}()
	_ = conn.SetReadDeadline(time.Time{}) // fails only where the write does
	if _, err := conn.Write(e.request); err != nil {
		return nil, err
	}
	reader.Reset(io.LimitReader(conn, maxReplyBytes))
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(reader, nil) //nolint:bodyclose // the connection is ours to close
	switch {
	case err != nil && (ctx.Err() != nil || closedByPeer(err)):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %s", ports.ErrBadAnswer, domain.Excerpt(err.Error()))
	case !e.passes(response.StatusCode):
		err = fmt.Errorf("%w: status %d", ports.ErrBadAnswer, response.StatusCode)
	}
	if response.Close {
		return nil, err
	}
	if _, unread := io.Copy(io.Discard, response.Body); unread != nil || reader.Buffered() > 0 {
		return nil, err
	}
	return conn, err
}
