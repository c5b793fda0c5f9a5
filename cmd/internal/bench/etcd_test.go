package bench

import (
	"context"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/etcd"
	"github.com/appproxy-discovery/rollcall/ports"
)

type etcdStore struct {
	*etcdtest.Cluster
	t        testing.TB
	client   *clientv3.Client
	template template
	// lease is shared by the records that are loaded in bulk.
	lease clientv3.LeaseID
}

func startEtcd(t testing.TB) store {
	s := &etcdStore{t: t, Cluster: etcdtest.StartCluster(t, etcdtest.Options{Args: []string{"--quota-backend-bytes=8000000000"}})}
	s.client = s.Client()
	must(t, s.announcer(fleetGroup).Announce(t.Context(), recordOf(0), longTTL))
	for _, kv := range s.get(etcdKey(fleetGroup, 0), clientv3.WithPrefix()).Kvs {
		s.template = append(s.template, strings.TrimPrefix(string(kv.Key), etcdKey(fleetGroup, 0)), string(kv.Value))
	}
	s.lease = s.grant()
	return s
}

func etcdPrefix(group string) string {
	return "/sorna/local/ai/backend/service_discovery/" + group + "/"
}

func etcdKey(group string, n int) string { return etcdPrefix(group) + instanceOf(n) + "/" }

func (s *etcdStore) announcer(group string) ports.Announcer {
	announcer, err := etcd.NewAnnouncer(s.URL(), group, nil)
	must(s.t, err)
	s.t.Cleanup(func() { announcer.Close() })
	return announcer
}

func (s *etcdStore) get(key string, options ...clientv3.OpOption) *clientv3.GetResponse {
	response, err := s.client.Get(s.t.Context(), key, options...)
	must(s.t, err)
	return response
}

func (s *etcdStore) grant() clientv3.LeaseID {
	lease, err := s.client.Grant(s.t.Context(), int64(longTTL.Seconds()))
	must(s.t, err)
	return lease.ID
}

func (s *etcdStore) put(prefix string, fields []string, lease clientv3.LeaseID) error {
	var puts []clientv3.Op
	for field := range slices.Chunk(fields, 2) {
		puts = append(puts, clientv3.OpPut(prefix+field[0], field[1], clientv3.WithLease(lease)))
	}
	_, err := s.client.Txn(s.t.Context()).Then(puts...).Commit()
	return err
}

func (s *etcdStore) load(from, to int) {
	inParallel(s.t, from, to, func(n int) error { return s.put(etcdKey(fleetGroup, n), s.template.of(n), s.lease) })
}

func (s *etcdStore) beat(n int) {
	must(s.t, s.put(etcdKey(fleetGroup, n), []string{"health_status/last_heartbeat", epochSeconds()}, s.lease))
}

// segments are the ranges in which the group is read, which keep each reply
// within gRPC's limits and spare etcd a walk to the end of the group.
func segments() (prefixes []string) {
	for digit := range strings.SplitSeq("0123456789abcdef", "") {
		prefixes = append(prefixes, etcdPrefix(fleetGroup)+digit)
	}
	return prefixes
}

func (s *etcdStore) readAll() int {
	keys := 0
	for _, prefix := range segments() {
		keys += len(s.get(prefix, clientv3.WithPrefix()).Kvs)
	}
	return keys / (len(s.template) / 2)
}

func (s *etcdStore) join(n int) { must(s.t, s.put(etcdKey(floorGroup, n), s.template, s.grant())) }

func (s *etcdStore) leave(n int) {
	_, err := s.client.Delete(s.t.Context(), etcdKey(floorGroup, n), clientv3.WithPrefix())
	must(s.t, err)
}

func (s *etcdStore) watchFloor(ctx context.Context, noticed func()) {
	responses := s.client.Watch(ctx, etcdPrefix(floorGroup), clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-responses
	go func() {
		for response := range responses {
			for _, event := range response.Events {
				if strings.HasSuffix(string(event.Kv.Key), "/display_name") {
					noticed()
				}
			}
		}
	}()
}
