package adaptertest

import (
	"cmp"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
)

// Ports come from below the ephemeral range, so that no outgoing connection
// takes one while its server is down.
const (
	firstPort = 21000
	portCount = 10000
)

// FreePort returns a loopback TCP port that no other test, in any process, is
// given until this one ends.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		// The claim is a UDP socket, which the kernel releases however we end. Its
		// number is another, since some servers use their port for UDP too.
		claim, err := net.ListenPacket("udp", loopback(port-portCount))
		if err != nil {
			continue
		}
		if bindable(port) {
			t.Cleanup(func() { claim.Close() })
			return port
		}
		claim.Close()
	}
	t.Fatal("found no free port")
	return 0
}

// FreeAddr is [FreePort] as host:port.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

// FreeAddrAt is [FreeAddr] at another address of this machine, unless ip is empty.
func FreeAddrAt(t testing.TB, ip string) string {
	t.Helper()
	return net.JoinHostPort(cmp.Or(ip, "127.0.0.1"), strconv.Itoa(FreePort(t)))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// bindable does not listen: a child forked meanwhile would hold the port.
func bindable(port int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
