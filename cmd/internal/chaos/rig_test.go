package chaos

import (
	"strings"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/nettest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// timing is what workers and coordinators are configured with. Its zero value
// leaves them their defaults.
type timing struct{ heartbeat, ttl, grace time.Duration }

// rig is two coordinators on one PostgreSQL, and the stores that they list.
type rig struct {
	timing
	t *testing.T

	// network and python are nil without hosts. The stores and the coordinators
	// listen at ip, or on loopback if it is empty.
	network *nettest.Network
	python  *harness.Python
	ip      string
	// flags are further ones of the coordinators.
	flags []string

	postgres *pgtest.Server
	redis    *redistest.Server
	sentinel *redistest.Sentinel
	etcd     *etcdtest.Cluster

	// Workers reach the stores at storeURLs, and coordinators at listedURLs,
	// which lead through storeLinks.
	storeURLs, listedURLs []string
	storeLinks            []*adaptertest.Proxy
	databaseLink          *adaptertest.Proxy
	coordinators          []*harness.Coordinator
}

func startRig(t *testing.T, timing timing, stores ...func(*rig)) *rig {
	r := &rig{timing: timing, t: t, postgres: pgtest.Start(t)}
	r.databaseLink = adaptertest.StartProxy(t, r.postgres.Addr())
	for _, start := range stores {
		start(r)
	}
	args := append([]string{"--database", r.postgres.Via(r.databaseLink.Addr()).URL()}, r.flags...)
	if r.ttl > 0 {
		args = append(args, "--loss-grace", r.grace.String(), "--direct-timeout", r.ttl.String(), "--subscriber-timeout", r.ttl.String())
	}
	for _, url := range r.listedURLs {
		args = append(args, "--discovery", url)
	}
	for range 2 {
		c := harness.NewCoordinatorAt(t, r.ip, args...)
		c.Start()
		r.coordinators = append(r.coordinators, c)
	}
	return r
}

func oneRedis(r *rig) {
	r.redis = redistest.StartWith(r.t, redistest.Options{IP: r.ip})
	r.addStore(r.redis.URL(), r.redis.Addr())
}

func redisSentinel(r *rig) {
	r.sentinel = redistest.StartSentinel(r.t, redistest.Options{})
	r.addStore(r.sentinel.URL())
}

func etcdOf(members int) func(*rig) {
	return func(r *rig) {
		r.etcd = etcdtest.StartCluster(r.t, etcdtest.Options{Members: members, IP: r.ip})
		var addrs []string
		for _, member := range r.etcd.Members {
			addrs = append(addrs, member.Addr)
		}
		r.addStore(r.etcd.URL(), addrs...)
	}
}

func (r *rig) addStore(url string, proxied ...string) {
	r.storeURLs = append(r.storeURLs, url)
	for _, addr := range proxied {
		link := adaptertest.StartProxy(r.t, addr)
		r.storeLinks = append(r.storeLinks, link)
		url = strings.Replace(url, addr, link.Addr(), 1)
	}
	r.listedURLs = append(r.listedURLs, url)
}

func (r *rig) eachStoreLink(do func(*adaptertest.Proxy)) {
	for _, link := range r.storeLinks {
		do(link)
	}
}

func (r *rig) roles() (leader, follower *harness.Coordinator) {
	adaptertest.Eventually(r.t, "a coordinator to lead", func() bool {
		for i, c := range r.coordinators {
			if status, err := c.Client.Status(r.t.Context()); err == nil && status.Leader {
				leader, follower = c, r.coordinators[1-i]
				return true
			}
		}
		return false
	})
	return leader, follower
}

// awaitRow returns the value that a query selects, once there is one.
func (r *rig) awaitRow(what, query string, args ...any) (value string) {
	conn := r.postgres.Connect(r.t)
	adaptertest.Eventually(r.t, what, func() bool {
		return conn.QueryRow(r.t.Context(), query, args...).Scan(&value) == nil
	})
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
