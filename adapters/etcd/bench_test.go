package etcd_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

// fill writes records without leases, as Backend.AI does.
func fill(t testing.TB, admin *clientv3.Client, registry ports.Registry, records int) {
	t.Helper()
	var puts []clientv3.Op
	for i := range records {
		r := porttest.SampleRecord(fmt.Sprint("edge-", i))
		leaves, err := record.EncodeTree(r, group, time.Now())
		must(t, err)
		for _, leaf := range leaves {
			puts = append(puts, clientv3.OpPut(registry.Key(r.InstanceID)+"/"+leaf.Name, leaf.Value))
		}
		if len(puts) > 100 || i == records-1 {
			must(t, errOf(admin.Txn(t.Context()).Then(puts...).Commit()))
			puts = nil
		}
	}
}

// BenchmarkList also reports our own processor time, without etcd's.
func BenchmarkList(b *testing.B) {
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	cluster := etcdtest.StartCluster(b, etcdtest.Options{})
	registry := newRegistry(b, cluster.URL(), group)
	fill(b, cluster.Client(), registry, 10_000)
	b.ReportAllocs()
	start := cpuTime()
	for b.Loop() {
		must(b, errOf(registry.List(b.Context(), func(ports.Reading) error { return nil })))
	}
	b.ReportMetric(float64((cpuTime()-start).Milliseconds())/float64(b.N), "cpu-ms/op")
}
