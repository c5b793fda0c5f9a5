package bench

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/kubetest"
)

// kubernetes is the peer: an API server with a node for each worker.
type kubernetes struct {
	*kubetest.Server
	t testing.TB
}

func startKubernetes(t testing.TB, nodes int) *kubernetes {
	k := &kubernetes{kubetest.Start(t), t}
	inParallel(t, 0, nodes, k.join)
	return k
}

// join creates a node that says as much as worker n's record.
func (k *kubernetes) join(n int) error {
	r := recordOf(n)
	return k.Call(k.t.Context(), http.MethodPost, "/api/v1/nodes", map[string]any{"metadata": map[string]any{
		"name": r.Authority, "annotations": map[string]string{
			"instance": r.InstanceID, "hostname": r.Spec.Hostname, "api-port": fmt.Sprint(r.Spec.APIPort), "version": r.Version,
			"protocol": "http", "frontend-mode": "port", "port-range": "10205-10300",
			"accepted-traffics": "interactive,inference", "prometheus-address": r.PrometheusAddress,
		},
	}}, nil)
}

func (k *kubernetes) leave(n int) error {
	return k.Call(k.t.Context(), http.MethodDelete, "/api/v1/nodes/"+authorityOf(n), nil, nil)
}

// watcher counts the changes of nodes, which it does not decode, until ctx ends.
func (k *kubernetes) watcher(ctx context.Context) *audience {
	a := newAudience(k.t)
	must(k.t, k.WatchNodes(ctx, func([]byte) { a.arrived <- struct{}{} }))
	return a
}
