package adaptertest

import (
	"net"
	"sync"
	"testing"
	"time"
)

type fault int

const (
	noFault fault = iota
	cut
	silent
	noReplies
)

// Proxy is a TCP proxy that fails as networks do.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu     sync.Mutex // guards the rest
	target string
	delay  time.Duration
	fault  fault
	conns  map[net.Conn]struct{}
}

// StartProxy forwards connections to target, a host:port.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, err)
	p := &Proxy{listener: listener, target: target, conns: map[net.Conn]struct{}{}}
	p.running.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Addr is the host:port to connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every connection, and each new one until Heal.
func (p *Proxy) Cut() { p.set(cut) }

// Silence discards all traffic until Heal, and closes nothing.
func (p *Proxy) Silence() { p.set(silent) }

// DropReplies delivers requests but discards what the target sends, until Heal.
func (p *Proxy) DropReplies() { p.set(noReplies) }

// Heal ends the fault. A connection that has lost bytes stays silent, as behind
// a NAT that has forgotten it; Cut first to close those.
func (p *Proxy) Heal() { p.set(noFault) }

// Retarget sends new connections to another host:port. The open ones stay as they are.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Delay holds each piece of a request back for that long.
func (p *Proxy) Delay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

func (p *Proxy) route() (target string, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target, p.delay
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	if f == cut {
		for conn := range p.conns {
			conn.Close()
		}
		clear(p.conns)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	if !p.admit(client) {
		return
	}
	target, _ := p.route()
	server, err := net.Dial("tcp", target)
	if err != nil || !p.admit(server) {
		p.release(client)
		return
	}
	p.running.Go(func() { p.pipe(server, client, false) })
	p.pipe(client, server, true)
}

func (p *Proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault == cut {
		conn.Close()
		return false
	}
	p.conns[conn] = struct{}{}
	return true
}

func (p *Proxy) release(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.Close()
	delete(p.conns, conn)
}

func (p *Proxy) discards(replies bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault == silent || replies && p.fault == noReplies
}

func (p *Proxy) pipe(to, from net.Conn, replies bool) {
	defer p.release(from)
	buf := make([]byte, 32<<10)
	for lossy := false; ; {
		n, err := from.Read(buf)
		if _, delay := p.route(); !replies {
			time.Sleep(delay)
		}
		lossy = lossy || p.discards(replies)
		if err == nil && !lossy {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			if !lossy { // or else word of the close is lost too
				p.release(to)
			}
			return
		}
	}
}
