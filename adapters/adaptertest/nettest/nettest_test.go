package nettest_test

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
)

func TestEachFaultShowsInADial(t *testing.T) {
	network := nettest.Start(t)
	host := network.AddHost()
	server := host.Start(adaptertest.Command{Path: adaptertest.Program(t, "redis-server"), Dir: t.TempDir(), Args: []string{"--bind", host.IP, "--port", "6379"}})
	expect := func(want string) {
		t.Helper()
		server.Await("a dial to be "+want, func() bool { return dial(host.IP+":6379") == want })
	}
	expect("accepted")
	network.Filter("tcp dport 6379 drop")
	expect("unanswered")
	network.Filter("tcp dport 6379 reject with tcp reset")
	expect("refused")
	network.Filter()
	expect("accepted")
	host.Unplug()
	expect("unanswered")
}

func dial(address string) string {
	conn, err := net.DialTimeout("tcp", address, 500*time.Millisecond)
	switch {
	case err == nil:
		conn.Close()
		return "accepted"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused"
	}
	return "unanswered"
}
