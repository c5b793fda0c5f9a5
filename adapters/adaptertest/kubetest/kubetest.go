// Package kubetest starts the installed Kubernetes control plane for rollcall's own
// benchmarks, or skips them. It is not a stable API.
package kubetest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
)

// Server is an API server on an etcd of its own.
type Server struct {
	*adaptertest.Process
	// Name has the version, as in "Kubernetes v1.34.3".
	Name string

	t      testing.TB
	url    string
	ca     *adaptertest.CA
	etcd   *etcdtest.Cluster
	client *http.Client
}

// Start returns a server that is ready. It authorizes everything and queues nothing,
// which is its fastest setting.
func Start(t testing.TB) *Server {
	t.Helper()
	version, err := exec.Command(adaptertest.Program(t, "kube-apiserver"), "--version").Output()
	if err != nil {
		t.Fatal(err)
	}
	port, ca := adaptertest.FreePort(t), adaptertest.NewCA(t)
	s := &Server{
		Name: strings.TrimSpace(string(version)), t: t, url: fmt.Sprint("https://127.0.0.1:", port), ca: ca,
		etcd:   etcdtest.StartCluster(t, etcdtest.Options{}),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig("client"), ForceAttemptHTTP2: true, DisableCompression: true}},
	}
	keys := ca.Issue("server")
	s.Process = adaptertest.StartProcess(t, adaptertest.Command{Path: "kube-apiserver", Args: []string{
		"--etcd-servers", strings.Replace(s.etcd.URL(), "etcd://", "http://", 1),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none",
		"--tls-cert-file", keys.CertFile, "--tls-private-key-file", keys.KeyFile, "--client-ca-file", ca.CertFile,
		"--service-account-key-file", keys.CertFile, "--service-account-signing-key-file", keys.KeyFile, "--service-account-issuer", s.url,
		"--service-cluster-ip-range=192.0.2.0/24", "--authorization-mode=AlwaysAllow", "--enable-priority-and-fairness=false",
	}})
	s.Await("Kubernetes to be ready", func() bool { return s.Call(t.Context(), http.MethodGet, "/readyz", nil, nil) == nil })
	return s
}

// Stop ends the server and its etcd.
func (s *Server) Stop() {
	s.Kill()
	s.etcd.Stop()
}

// JudgeNodes starts the controller that marks silent nodes, with its default timings.
func (s *Server) JudgeNodes() *adaptertest.Process {
	keys, config := s.ca.Issue("controller"), filepath.Join(s.t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"client-certificate": %q, "client-key": %q}}]}`, s.url, s.ca.CertFile, keys.CertFile, keys.KeyFile)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return adaptertest.StartProcess(s.t, adaptertest.Command{Path: "kube-controller-manager", Args: []string{
		"--kubeconfig", config, "--controllers=node-lifecycle-controller", "--leader-elect=false", "--secure-port=0",
	}})
}

// Call sends body as JSON, as a merge patch for PATCH, and decodes the answer unless that is nil.
func (s *Server) Call(ctx context.Context, method, path string, body, answer any) error {
	reply, err := s.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	if answer != nil {
		return json.NewDecoder(reply).Decode(answer)
	}
	_, err = io.Copy(io.Discard, reply)
	return err
}

// WatchNodes passes each later change of a node to changed, as undecoded JSON, until ctx ends.
func (s *Server) WatchNodes(ctx context.Context, changed func(event []byte)) error {
	var list struct {
		Metadata struct{ ResourceVersion string }
	}
	if err := s.Call(ctx, http.MethodGet, "/api/v1/nodes?limit=1", nil, &list); err != nil {
		return err
	}
	stream, err := s.open(ctx, http.MethodGet, "/api/v1/nodes?watch=true&resourceVersion="+list.Metadata.ResourceVersion, nil)
	if err != nil {
		return err
	}
	go func() {
		defer stream.Close()
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			changed(lines.Bytes())
		}
	}()
	return nil
}

func (s *Server) open(ctx context.Context, method, path string, body any) (_ io.ReadCloser, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ = io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return response.Body, nil
}
