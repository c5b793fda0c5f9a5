package etcd_test

import (
	"context"
	"net/url"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

const secret = "s3cr3t-p4ss"

func backendOf(admin *clientv3.Client, coordinatorURL, workerURL string) porttest.RegistryServer {
	ctx := context.Background()
	return porttest.RegistryServer{
		Secret: secret,
		Open: func(t *testing.T, group string) (ports.Registry, ports.Announcer) {
			return newRegistry(t, coordinatorURL, group), newAnnouncer(t, workerURL, group)
		},
		Litter: func(key string) error { return errOf(admin.Put(ctx, key, "{}")) },
		Remove: func(key string) error { return errOf(admin.Delete(ctx, key, clientv3.WithPrefix())) },
		Flush:  func() error { return errOf(admin.Delete(ctx, "/", clientv3.WithPrefix())) },
	}
}

func TestContractOnEmbeddedEtcd(t *testing.T) {
	t.Parallel()
	server, running := etcdtest.Start(t), true
	withUnneededPassword := "etcd://user:" + secret + "@" + server.Addr() + "/prod"
	backend := backendOf(server.Client(), withUnneededPassword, withUnneededPassword)
	backend.Stop = func() {
		server.Stop()
		running = false
	}
	backend.Start = func() {
		if !running {
			server.Restart()
			running = true
		}
	}
	porttest.Registry(t, backend)
}

func TestContractOnInstalledEtcdWithTLSAndPasswords(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.StartCluster(t, etcdtest.Options{CA: adaptertest.NewCA(t), Auth: true})
	cluster.AddUser("user", secret, nil, []string{"/sorna/local/"})
	address := cluster.URLAs(url.UserPassword("user", secret))
	backend := backendOf(cluster.Client(), address, address)
	backend.Stop = cluster.Stop
	backend.Start = func() {
		if cluster.Members[0].Exited() {
			cluster.Restart()
		}
	}
	porttest.Registry(t, backend)
}
