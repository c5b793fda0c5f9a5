// Package nettest makes hosts out of network namespaces for rollcall's own tests,
// or skips the test. It needs Linux and root. It is not a stable API.
//
// The test's own machine and each host have one link, to a router. The router is a
// namespace too, and holds all firewall rules. A namespace is held by a child
// process, so nothing outlasts the test binary.
package nettest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

// The last byte of an address. Hosts have those in between.
const (
	hubNumber    = 1
	routerNumber = 254
)

// Network is a /24 within 10.232.0.0/16. It is for one goroutine.
type Network struct {
	t      testing.TB
	subnet int
	router *Host
	hosts  int
}

// Host is a network namespace, which can reach only its [Network].
type Host struct {
	// IP is its address.
	IP string

	t testing.TB
	// pid is a process in the namespace.
	pid string
}

// Start returns a network with no hosts.
func Start(t testing.TB) *Network {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		adaptertest.Skip(t, "network namespaces need Linux and root")
	}
	for _, program := range []string{"ip", "nft", "nsenter", "unshare"} {
		adaptertest.Program(t, program)
	}
	if exec.Command("unshare", "--net", "true").Run() != nil {
		adaptertest.Skip(t, "network namespaces are not permitted here")
	}
	n := &Network{t: t, subnet: claimSubnet(t)}
	n.router = n.newNamespace(routerNumber)
	n.router.run("echo 1 >/proc/sys/net/ipv4/ip_forward", "sh")
	hub, device := &Host{IP: n.Hub(), t: t, pid: strconv.Itoa(os.Getpid())}, fmt.Sprint("rollcall", n.subnet)
	n.link(hub, hubNumber, device)
	// The kernel would remove it too late for the subnet's next user.
	t.Cleanup(func() { hub.ip("link delete " + device) })
	return n
}

// claimSubnet returns one that no other test, in any process, is given until this one ends.
func claimSubnet(t testing.TB) int {
	for _, subnet := range rand.Perm(256) {
		if claim, err := net.ListenPacket("unixgram", fmt.Sprint("@rollcall-nettest-", subnet)); err == nil {
			t.Cleanup(func() { claim.Close() })
			return subnet
		}
	}
	t.Fatal("found no free subnet")
	return 0
}

// Hub is the address at which hosts reach the test's own machine.
func (n *Network) Hub() string { return n.address(hubNumber) }

// CIDR covers every address of the network.
func (n *Network) CIDR() string { return n.address(0) + "/24" }

func (n *Network) address(number int) string { return fmt.Sprintf("10.232.%d.%d", n.subnet, number) }

// AddHost returns a new host.
func (n *Network) AddHost() *Host {
	n.t.Helper()
	n.hosts++
	number := hubNumber + n.hosts
	if number >= routerNumber {
		n.t.Fatal("the network is full")
	}
	h := n.newNamespace(number)
	h.ip("link set lo up")
	n.link(h, number, "eth0")
	return h
}

func (n *Network) newNamespace(number int) *Host {
	holder := adaptertest.StartProcess(n.t, adaptertest.Command{Path: "unshare", Args: []string{"--net", "sh", "-c", "echo; exec sleep infinity"}})
	holder.Await("a new namespace", func() bool { return holder.Stdout() != "" })
	return &Host{IP: n.address(number), t: n.t, pid: strconv.Itoa(holder.PID())}
}

// link joins a new device of h to the router.
func (n *Network) link(h *Host, number int, device string) {
	port := fmt.Sprint("port", number)
	n.router.ip(
		"link add "+port+" type veth peer name "+device+" netns "+h.pid,
		"address add "+n.router.IP+" peer "+h.IP+" dev "+port,
		"link set "+port+" up")
	h.ip(
		"address add "+h.IP+" peer "+n.router.IP+" dev "+device,
		"link set "+device+" up",
		"route add "+n.CIDR()+" via "+n.router.IP)
}

// Filter has the router apply nftables rules, such as "tcp dport 6379 drop", from
// one instant on. They replace any earlier ones.
func (n *Network) Filter(rules ...string) {
	n.t.Helper()
	n.router.run("flush ruleset\ntable ip faults { chain forward { type filter hook forward priority 0\n"+strings.Join(rules, "\n")+"\n}\n}\n", "nft", "-f", "-")
}

// Start starts command on the host.
func (h *Host) Start(command adaptertest.Command) *adaptertest.Process {
	h.t.Helper()
	command.Name = filepath.Base(command.Path) + " at " + h.IP
	command.Path, command.Args = "nsenter", h.enter(command.Path, command.Args)
	return adaptertest.StartProcess(h.t, command)
}

// Unplug takes the host's link down for good. Its peers are told nothing.
func (h *Host) Unplug() {
	h.t.Helper()
	h.ip("link set eth0 down")
}

func (h *Host) ip(commands ...string) { h.run(strings.Join(commands, "\n")+"\n", "ip", "-batch", "-") }

func (h *Host) run(input, program string, args ...string) {
	h.t.Helper()
	command := exec.Command("nsenter", h.enter(program, args)...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		h.t.Fatalf("%s on %s: %v\n%s\n%s", program, h.IP, err, input, output)
	}
}

func (h *Host) enter(program string, args []string) []string {
	return slices.Concat([]string{"--net", "--target", h.pid, program}, args)
}
