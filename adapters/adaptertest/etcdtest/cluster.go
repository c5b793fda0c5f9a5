package etcdtest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

const (
	rootPassword   = "root-secret"
	attemptTimeout = 5 * time.Second
)

// Options describe a [Cluster]. The zero value is one open member.
type Options struct {
	Members int
	// IP is where the members serve clients, by default on loopback.
	IP string
	// CA, if set, makes the members serve TLS and demand client certificates.
	CA *adaptertest.CA
	// Auth turns authentication on. URL and Client are then root's.
	Auth bool
	// Args are further flags of each member.
	Args []string
}

// Cluster is one or more processes of the installed etcd.
type Cluster struct {
	Members []*Member

	t        testing.TB
	options  Options
	tls      *tls.Config
	password string
}

// Member is one process of a [Cluster]. A restart replaces its Process.
type Member struct {
	*adaptertest.Process
	Addr string

	cluster         *Cluster
	name, dir, peer string
}

// StartCluster returns a cluster that answers, or skips the test.
func StartCluster(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options}
	if options.CA != nil {
		c.tls = options.CA.ClientConfig("root")
	}
	for i := range max(options.Members, 1) {
		c.Members = append(c.Members, &Member{
			cluster: c, name: fmt.Sprint("member", i), dir: filepath.Join(t.TempDir(), "data"),
			Addr: adaptertest.FreeAddrAt(t, options.IP), peer: "http://" + adaptertest.FreeAddr(t),
		})
	}
	c.Restart()
	if options.Auth {
		c.enableAuth()
	}
	return c
}

// URL is the cluster's discovery URL, without a namespace.
func (c *Cluster) URL() string {
	if c.password == "" {
		return c.URLAs(nil)
	}
	return c.URLAs(url.UserPassword("root", c.password))
}

// URLAs is URL with other credentials.
func (c *Cluster) URLAs(user *url.Userinfo) string {
	u := url.URL{Scheme: "etcd", User: user, Host: strings.Join(c.addrs(), ",")}
	if ca := c.options.CA; ca != nil {
		u.Scheme, u.RawQuery = "etcds", ca.Query("client").Encode()
	}
	return u.String()
}

// Client returns a new client, which ends with the cluster's test.
func (c *Cluster) Client() *clientv3.Client {
	c.t.Helper()
	return connect(c.t, c.addrs(), c.tls, c.password)
}

// Stop kills every member, and keeps the data.
func (c *Cluster) Stop() {
	for _, m := range c.Members {
		m.Stop()
	}
}

// Restart restarts every member, and waits until all answer.
func (c *Cluster) Restart() {
	c.t.Helper()
	for _, m := range c.Members {
		m.Restart()
	}
	for _, m := range c.Members {
		m.Await("etcd to be healthy", m.healthy)
	}
}

// RestartEmpty is Restart without the data, users included.
func (c *Cluster) RestartEmpty() {
	c.t.Helper()
	c.wipe()
	c.password = ""
	c.Restart()
}

// Leader waits until a running member leads, and returns it.
func (c *Cluster) Leader() (leader *Member) {
	c.t.Helper()
	client := c.Client()
	adaptertest.Eventually(c.t, "etcd to elect a leader", func() bool {
		for _, m := range c.Members {
			if !m.Exited() && m.leads(client) {
				leader = m
				return true
			}
		}
		return false
	})
	return leader
}

// Snapshot saves the data, and returns a function that restores every member
// from it and restarts them. It needs etcdctl, and a cluster without TLS or Auth.
func (c *Cluster) Snapshot() (restore func()) {
	c.t.Helper()
	file := filepath.Join(c.t.TempDir(), "snapshot.db")
	c.etcdctl("--endpoints", c.Leader().Addr, "snapshot", "save", file)
	return func() {
		c.t.Helper()
		c.wipe()
		for _, m := range c.Members {
			c.etcdctl(append([]string{"snapshot", "restore", file}, m.identityFlags()...)...)
		}
		c.Restart()
	}
}

// AddUser adds a user who may read under some prefixes, and also write under others.
func (c *Cluster) AddUser(name, password string, read, write []string) {
	c.t.Helper()
	client := c.Client()
	c.administer(func(ctx context.Context) error { return errOf(client.RoleAdd(ctx, name)) })
	for kind, prefixes := range map[clientv3.PermissionType][]string{
		clientv3.PermissionType(clientv3.PermRead):      read,
		clientv3.PermissionType(clientv3.PermReadWrite): write,
	} {
		for _, prefix := range prefixes {
			c.administer(func(ctx context.Context) error {
				return errOf(client.RoleGrantPermission(ctx, name, prefix, clientv3.GetPrefixRangeEnd(prefix), kind))
			})
		}
	}
	c.administer(func(ctx context.Context) error { return errOf(client.UserAdd(ctx, name, password)) })
	c.administer(func(ctx context.Context) error { return errOf(client.UserGrantRole(ctx, name, name)) })
}

func (c *Cluster) enableAuth() {
	c.t.Helper()
	c.AddUser("root", rootPassword, nil, nil)
	client := c.Client()
	c.administer(func(ctx context.Context) error {
		if _, err := client.Authenticate(ctx, "root", rootPassword); err == nil {
			return nil // an attempt that timed out has taken effect
		}
		return errOf(client.AuthEnable(ctx))
	})
	c.password = rootPassword
}

// administer retries, since a loaded machine can cause an election at any time.
func (c *Cluster) administer(step func(context.Context) error) {
	c.t.Helper()
	adaptertest.Eventually(c.t, "etcd to take a change of users", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
		defer cancel()
		err := step(ctx)
		return err == nil || errors.Is(err, rpctypes.ErrRoleAlreadyExist) || errors.Is(err, rpctypes.ErrUserAlreadyExist)
	})
}

func errOf[T any](_ T, err error) error { return err }

func (c *Cluster) etcdctl(args ...string) {
	c.t.Helper()
	command := adaptertest.Command{Path: adaptertest.Program(c.t, "etcdctl"), Args: args}
	if status := adaptertest.StartProcess(c.t, command).Wait(); status != 0 {
		c.t.Fatalf("etcdctl %v ended with status %d", args, status)
	}
}

func (c *Cluster) wipe() {
	c.t.Helper()
	c.Stop()
	for _, m := range c.Members {
		must(c.t, os.RemoveAll(m.dir))
	}
}

func (c *Cluster) addrs() (addrs []string) {
	for _, m := range c.Members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// Stop kills the member, and keeps its data.
func (m *Member) Stop() {
	if m.Process != nil {
		m.Kill()
	}
}

// Restart starts the member anew. It does not wait, since that may need others.
func (m *Member) Restart() {
	c := m.cluster
	c.t.Helper()
	m.Stop()
	args := m.identityFlags()
	args = append(args,
		"--listen-peer-urls", m.peer, "--listen-client-urls", m.url(), "--advertise-client-urls", m.url(),
		"--logger", "zap", "--log-level", "error", "--bcrypt-cost", "4")
	if ca := c.options.CA; ca != nil {
		pair := ca.Issue(m.name)
		args = append(args,
			"--cert-file", pair.CertFile, "--key-file", pair.KeyFile, "--trusted-ca-file", ca.CertFile, "--client-cert-auth")
	}
	m.Process = adaptertest.StartProcess(c.t, adaptertest.Command{
		Path: adaptertest.Program(c.t, "etcd"), Args: append(args, c.options.Args...),
	})
}

func (m *Member) identityFlags() []string {
	var peers []string
	for _, peer := range m.cluster.Members {
		peers = append(peers, peer.name+"="+peer.peer)
	}
	return []string{
		"--name", m.name, "--data-dir", m.dir,
		"--initial-advertise-peer-urls", m.peer, "--initial-cluster", strings.Join(peers, ","),
	}
}

func (m *Member) url() string {
	if m.cluster.tls != nil {
		return "https://" + m.Addr
	}
	return "http://" + m.Addr
}

func (m *Member) healthy() bool {
	client := http.Client{
		Timeout:   attemptTimeout,
		Transport: &http.Transport{TLSClientConfig: m.cluster.tls, DisableKeepAlives: true},
	}
	response, err := client.Get(m.url() + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (m *Member) leads(client *clientv3.Client) bool {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	status, err := client.Status(ctx, m.Addr)
	return err == nil && status.Leader == status.Header.MemberId
}
