package serve

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// demoProxy stands for a demo worker's process: an API port on loopback that can
// hang, and that closes as a killed process's does.
type demoProxy struct {
	// address is any free port until the first start, and then stays.
	address string
	server  *http.Server
	hung    atomic.Bool
}

func (p *demoProxy) start() error {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	p.hung.Store(false)
	p.address, p.server = listener.Addr().String(), &http.Server{Handler: p, ReadHeaderTimeout: time.Minute}
	go p.server.Serve(listener) //nolint:errcheck // it ends with kill, and the worker's probe shows any other end
	return nil
}

func (p *demoProxy) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if p.hung.Load() {
		<-r.Context().Done()
	}
}

func (p *demoProxy) hang() { p.hung.Store(true) }

func (p *demoProxy) kill() { _ = p.server.Close() } // its error is that of closing twice
