package redistest

import (
	"strconv"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

const (
	slots  = 16384
	shards = 3
)

// Cluster is a Redis Cluster of three masters.
type Cluster struct {
	Masters []*Server

	t       testing.TB
	options Options
	meet    []any // introduces the first node
}

// StartCluster returns once every master serves its slots.
func StartCluster(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options}
	for i := range shards {
		master := c.startNode()
		master.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		master.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/shards, (i+1)*slots/shards-1)
		c.Masters = append(c.Masters, master)
	}
	for _, master := range c.Masters[1:] {
		master.Do(c.meet...)
	}
	c.AwaitHealthy()
	return c
}

// URL is the cluster's discovery URL.
func (c *Cluster) URL() string { return c.options.url("+cluster", c.Masters, "") }

// AwaitHealthy waits until every master serves, as after a restart of one.
func (c *Cluster) AwaitHealthy() {
	c.t.Helper()
	for _, master := range c.Masters {
		master.Await("the cluster to be healthy", func() bool { return master.says("cluster_state:ok", "CLUSTER", "INFO") })
	}
}

// Failover gives one of Masters a replica, and puts that in its place.
func (c *Cluster) Failover(shard int) {
	c.t.Helper()
	replica := c.startNode()
	replica.Do(c.meet...)
	// A takeover claims only the slots that the replica has heard of.
	replica.Await("the replica to know every slot", func() bool { return replica.says("cluster_state:ok", "CLUSTER", "INFO") })
	masterID, replicaID := c.Masters[shard].Do("CLUSTER", "MYID"), replica.Do("CLUSTER", "MYID").(string)
	replica.Await("the replica to follow", func() bool { return replica.says("OK", "CLUSTER", "REPLICATE", masterID) })
	replica.Await("the replica to be in step", func() bool { return replica.says("master_link_status:up", "INFO", "replication") })
	for _, master := range c.Masters {
		master.Await("the replica to be known", func() bool { return master.says(replicaID, "CLUSTER", "NODES") })
	}
	replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	old := c.Masters[shard]
	old.Await("the old master to step down", func() bool { return old.says("role:slave", "INFO", "replication") })
	c.Masters[shard] = replica
	c.AwaitHealthy()
}

func (c *Cluster) startNode() *Server {
	c.t.Helper()
	busPort := adaptertest.FreePort(c.t)
	node := start(c.t, c.options, []string{"cluster-enabled yes", "cluster-port " + strconv.Itoa(busPort)})
	if c.meet == nil {
		c.meet = []any{"CLUSTER", "MEET", "127.0.0.1", node.port, busPort}
	}
	return node
}
