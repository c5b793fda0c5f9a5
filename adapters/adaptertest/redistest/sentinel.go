package redistest

import (
	"context"
	"strconv"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
)

const masterName = "main"

// Sentinel is a master, its replica, and one sentinel that watches them.
type Sentinel struct {
	Master, Replica, Sentinel *Server

	t testing.TB
}

// StartSentinel returns once the replica is in step with the master.
func StartSentinel(t testing.TB, options Options) *Sentinel {
	t.Helper()
	s := &Sentinel{t: t, Master: start(t, options, nil)}
	s.Replica = start(t, options, []string{"replicaof 127.0.0.1 " + s.Master.port})
	s.awaitReplica()

	config := []string{
		"sentinel monitor " + masterName + " 127.0.0.1 " + s.Master.port + " 1",
		// Only Failover promotes the replica, however loaded the machine is.
		"sentinel down-after-milliseconds " + masterName + " 600000",
	}
	if options.Password != "" {
		config = append(config, "sentinel auth-pass "+masterName+" "+strconv.Quote(options.Password))
	}
	options.Config = nil
	s.Sentinel = start(t, options, config, "--sentinel")
	return s
}

// URL is the discovery URL of database 0.
func (s *Sentinel) URL() string {
	return s.Sentinel.options.url("+sentinel", []*Server{s.Sentinel}, "/"+masterName+"/0")
}

// Failover promotes the replica, and swaps Master and Replica. The old master
// may be running, paused or killed.
func (s *Sentinel) Failover() {
	s.t.Helper()
	ctx, sentinel := context.Background(), s.Sentinel.client
	adaptertest.Eventually(s.t, "the sentinel to start a failover", func() bool {
		return sentinel.Do(ctx, "SENTINEL", "FAILOVER", masterName).Err() == nil
	})
	adaptertest.Eventually(s.t, "the sentinel to name the new master", func() bool {
		addr, err := sentinel.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName).StringSlice()
		return err == nil && addr[1] == s.Replica.port
	})
	s.Master, s.Replica = s.Replica, s.Master
}

func (s *Sentinel) awaitReplica() {
	s.t.Helper()
	s.Replica.Await("the replica to be in step", func() bool {
		return s.Replica.says("master_link_status:up", "INFO", "replication")
	})
}
