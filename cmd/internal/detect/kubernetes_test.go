package detect

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/kubetest"
)

// leaseRenewal is a kubelet's default.
const leaseRenewal = 10 * time.Second

type object = map[string]any

// measureKubernetes times a dead host only: a crash or a hang is the kubelet's to see, and
// that needs a container runtime. Goroutines renew the nodes' leases, as kubelets would.
func measureKubernetes(t testing.TB) {
	server := kubetest.Start(t)
	var notReady sync.Map // the time at which a watcher knew, by node
	err := server.WatchNodes(t.Context(), func(text []byte) {
		var event struct {
			Object struct {
				Metadata struct{ Name string }
				Status   struct {
					Conditions []struct{ Type, Status string }
				}
			}
		}
		if err := json.Unmarshal(text, &event); err != nil {
			return // cut short, as the watch ends
		}
		for _, condition := range event.Object.Status.Conditions {
			if condition.Type == "Ready" && condition.Status != "True" {
				notReady.LoadOrStore(event.Object.Metadata.Name, time.Now())
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	server.JudgeNodes()

	var kubelets sync.WaitGroup
	defer kubelets.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	diesAt := make([]time.Time, *samples+bystanders)
	for i := range diesAt {
		if diesAt[i] = time.Now().Add(2*leaseRenewal + rand.N(leaseRenewal)); i >= *samples {
			diesAt[i] = diesAt[i].Add(time.Hour)
		}
		kubelets.Go(func() {
			ctx, cancel := context.WithDeadline(ctx, diesAt[i])
			defer cancel()
			if err := keepNodeReady(ctx, server, fmt.Sprint("worker-", i)); ctx.Err() == nil {
				t.Error(err)
			}
		})
	}
	var c cell
	for i, died := range diesAt {
		name := fmt.Sprint("worker-", i)
		if i < *samples {
			adaptertest.Eventually(t, name+" to be not ready", func() bool { _, known := notReady.Load(name); return known })
		}
		if at, known := notReady.Load(name); known && at.(time.Time).Before(died) {
			t.Errorf("the healthy %s was not ready", name)
		} else if known {
			c = append(c, sample{at.(time.Time).Sub(died).Seconds(), "NotReady"})
		}
	}
	fmt.Printf("\n### %s\n\nSeconds from a host's death until a watcher knows: %s\n", server.Name, c)
}

// keepNodeReady registers a node, and renews its lease until that fails.
func keepNodeReady(ctx context.Context, server *kubetest.Server, name string) error {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	lease := func() object {
		return object{"metadata": object{"name": name}, "spec": object{
			"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"),
		}}
	}
	time.Sleep(rand.N(leaseRenewal))
	ready := object{"type": "Ready", "status": "True", "lastHeartbeatTime": time.Now().Format(time.RFC3339)}
	err := server.Call(ctx, http.MethodPost, "/api/v1/nodes", object{"metadata": object{"name": name}, "status": object{"conditions": []object{ready}}}, nil)
	if err == nil {
		err = server.Call(ctx, http.MethodPost, leases, lease(), nil)
	}
	for err == nil {
		select {
		case <-ctx.Done():
		case <-time.After(leaseRenewal):
		}
		err = server.Call(ctx, http.MethodPatch, leases+"/"+name, lease(), nil)
	}
	return err
}
