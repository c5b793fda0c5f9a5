package httpserver

import (
	"net"
	"net/http"
	"sync"
)

// unusedConns have carried no request yet. Browsers open them in advance, and
// [http.Server.Shutdown] would wait for each.
type unusedConns struct {
	conns sync.Map
}

func (u *unusedConns) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		u.conns.Store(conn, nil)
	} else {
		u.conns.Delete(conn)
	}
}

func (u *unusedConns) close() {
	for conn := range u.conns.Range {
		_ = conn.(net.Conn).Close() // it may have closed by itself
	}
}
