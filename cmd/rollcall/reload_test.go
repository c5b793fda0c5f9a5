package main_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/pgtest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/redistest"
	"github.com/appproxy-discovery/rollcall/cmd/internal/client"
	"github.com/appproxy-discovery/rollcall/cmd/internal/harness"
)

// liveFile is the path of a file that a test changes under a process.
type liveFile struct {
	t    *testing.T
	path string
}

func newLiveFile(t *testing.T, format string, args ...any) liveFile {
	f := liveFile{t, filepath.Join(t.TempDir(), "file")}
	f.write(format, args...)
	return f
}

func (f liveFile) write(format string, args ...any) {
	f.t.Helper()
	if err := os.WriteFile(f.path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f liveFile) read() string {
	f.t.Helper()
	content, err := os.ReadFile(f.path)
	if err != nil {
		f.t.Fatal(err)
	}
	return string(content)
}

func overwrite(t *testing.T, path, from string) {
	liveFile{t, path}.write("%s", liveFile{t, from}.read())
}

func awaitLog(p *adaptertest.Process, text string) {
	p.Await("the log to say: "+text, func() bool { return strings.Contains(p.Stderr(), text) })
}

// hangUp sends SIGHUP to processes that have logged, and so are past their start.
func hangUp(processes ...*adaptertest.Process) {
	for _, p := range processes {
		awaitLog(p, "time=")
		p.Signal(syscall.SIGHUP)
	}
}

func TestTokensAreReplacedUnderEveryLastingCommand(t *testing.T) {
	t.Parallel()
	secret, readToken := newLiveFile(t, "old-secret\n"), newLiveFile(t, "old-reader\n")
	url := "http://" + adaptertest.FreeAddr(t)
	coordinator := harness.Start(t, "coordinator", "--listen", url[len("http://"):], "--api-secret-file", secret.path, "--read-token-file", readToken.path)
	takes := func(token string) bool {
		reply, _ := harness.Send(t.Context(), http.MethodGet, url+"/metrics", "", "Authorization", "Bearer "+token)
		return reply.Status == http.StatusOK
	}
	coordinator.Await("the first token", func() bool { return takes("old-reader") })
	worker := harness.StartWorker(t, "edge-1", "--coordinator", url, "--api-secret-file", secret.path)
	coordinator.Await("the worker", func() bool {
		return strings.Contains(harness.Run(t, "workers", "--url", url, "--token", "old-reader").Stdout, "ALIVE")
	})
	watch := harness.Start(t, "watch", "--url", url, "--token-file", readToken.path)
	revoked := harness.Start(t, "watch", "--url", url, "--token", "old-reader")

	secret.write("")
	hangUp(coordinator, watch, revoked)
	if awaitLog(coordinator, "the last good value stays"); !takes("old-secret") || takes("") {
		t.Error("an empty file changed who is let in")
	}

	// No signal is needed.
	secret.write("new-secret\n")
	readToken.write("new-reader\n")
	coordinator.Await("the new tokens", func() bool { return takes("new-secret") && takes("new-reader") })
	if takes("old-secret") || takes("old-reader") {
		t.Error("an old token is still let in")
	}
	if status := revoked.Wait(); status != 1 {
		t.Errorf("a watch with the old token: status %d, want 1", status)
	}
	hangUp(worker)
	awaitLog(worker, "took a new value")
	harness.Terminate(t, worker)
	watch.Await("the worker's goodbye", func() bool { return strings.Contains(watch.Stdout(), "LOST") })
	if output := coordinator.Output() + worker.Output() + watch.Output(); strings.Contains(output, "new-") || strings.Contains(output, "old-") {
		t.Errorf("a token is in the output:\n%s", output)
	}
}

// credentialFault makes a URL unusable. It returns that URL, and a function that mends
// the files and returns the URL to use from then on.
type credentialFault func(t *testing.T, url string) (bad string, mend func() string)

func wrongPassword(_ *testing.T, url string) (string, func() string) {
	return strings.Replace(url, "@", "-wrong@", 1), func() string { return url }
}

func strangersFiles(t *testing.T, url string) (string, func() string) {
	base, _, _ := strings.Cut(url, "?")
	request := httptest.NewRequest(http.MethodGet, url, nil)
	right, wrong := request.URL.Query(), adaptertest.NewCA(t).Query("root")
	return base + "?" + wrong.Encode(), func() string {
		for name := range right {
			overwrite(t, wrong.Get(name), right.Get(name))
		}
		return base + "?" + wrong.Encode()
	}
}

func TestRegistryCredentialsAreReplaced(t *testing.T) {
	t.Parallel()
	password := redistest.Options{Password: "hunter2"}
	for name, c := range map[string]struct {
		start func(*testing.T) string
		fault credentialFault
	}{
		"Redis password":    {func(t *testing.T) string { return redistest.StartWith(t, password).URL() }, wrongPassword},
		"Sentinel password": {func(t *testing.T) string { return redistest.StartSentinel(t, password).URL() }, wrongPassword},
		"etcd password":     {func(t *testing.T) string { return etcdtest.StartCluster(t, etcdtest.Options{Auth: true}).URL() }, wrongPassword},
		"Redis TLS": {func(t *testing.T) string {
			return redistest.StartWith(t, redistest.Options{CA: adaptertest.NewCA(t)}).URL()
		}, strangersFiles},
		"etcd TLS": {func(t *testing.T) string {
			return etcdtest.StartCluster(t, etcdtest.Options{CA: adaptertest.NewCA(t)}).URL()
		}, strangersFiles},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad, mend := c.fault(t, c.start(t))
			config := newLiveFile(t, "discovery = [%q]", bad)
			coordinator := harness.NewCoordinator(t, "--config", config.path, "--poll-interval", "200ms")
			coordinator.Launch()
			worker := harness.StartWorker(t, "edge-1", "--config", config.path, "--heartbeat", "200ms")
			awaitLog(worker, "WARN")
			coordinator.AwaitStatus("the refusal", func(s client.Status) bool { return len(s.Backends) == 1 && s.Backends[0].LastError != nil })
			config.write("discovery = [%q]", mend())
			coordinator.AwaitWorker("edge-1", "ALIVE")
		})
	}
}

func TestASidecarTakesTheSecretFromItsWorkersFile(t *testing.T) {
	t.Parallel()
	registry, c := redistest.Start(t), harness.StartCoordinator(t)
	stock := liveFile{t, writeStockConfig(t, registry, c.URL)}
	right := stock.read()
	stock.write("%s", strings.Replace(right, harness.Secret, "former", 1))
	sidecar := harness.Start(t, "worker", "--backendai-config", stock.path, "--direct-registration", "always", "--heartbeat", "200ms")
	awaitLog(sidecar, "a valid token is needed")
	stock.write("%s", right)
	hangUp(sidecar)
	c.AwaitWorker("from-toml", "ALIVE")
}

func TestTheDatabaseURLIsReplacedAndOtherSettingsAskForARestart(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t).NewDatabase(t)
	db.Exec(t, "CREATE ROLE blue SUPERUSER LOGIN PASSWORD 'b'; CREATE ROLE green SUPERUSER LOGIN PASSWORD 'g'")
	config, address := newLiveFile(t, "database = %q", db.As("blue", "b").URL()), adaptertest.FreeAddr(t)
	coordinator := harness.Start(t, "coordinator", "--listen", address, "--config", config.path)
	awaitLog(coordinator, "leading discovery")

	config.write("database = %q\npoll-interval = 3", db.As("green", "g").URL())
	hangUp(coordinator)
	awaitLog(coordinator, "only a restart changes poll-interval\"")
	db.Exec(t, "ALTER ROLE blue NOLOGIN")
	db.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'blue'")
	harness.StartWorker(t, "edge-1", "--coordinator", "http://"+address, "--heartbeat", "200ms")
	coordinator.Await("a change as the new role", func() bool { return db.Text(t, "SELECT count(*)::text FROM workers") == "1" })
}

func TestOurCertificateAndClientAuthoritiesAreReplaced(t *testing.T) {
	t.Parallel()
	old, next := adaptertest.NewCA(t), adaptertest.NewCA(t)
	served, renewed, shown, issued := old.Issue("server"), next.Issue("server"), old.Issue("watch"), next.Issue("watch")
	address := adaptertest.FreeAddr(t)
	flags := []string{"coordinator", "--listen", address, "--database", "sqlite:" + t.TempDir() + "/db", "--tls-cert", served.CertFile, "--tls-key", served.KeyFile, "--tls-client-ca", old.CertFile}
	coordinator := harness.Start(t, flags...)
	serves := func(ca *adaptertest.CA) bool {
		transport := &http.Transport{TLSClientConfig: ca.ClientConfig("test"), ForceAttemptHTTP2: true}
		defer transport.CloseIdleConnections()
		reply, err := (&http.Client{Transport: transport}).Get("https://" + address + "/health/readyz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK && reply.ProtoMajor == 2
	}
	coordinator.Await("the first certificate", func() bool { return serves(old) })
	watch := harness.Start(t, "watch", "--url", "https://"+address, "--server-ca", old.CertFile, "--client-cert", shown.CertFile, "--client-key", shown.KeyFile)
	awaitLog(watch, "watching")

	if overwrite(t, served.CertFile, renewed.CertFile); !serves(old) {
		t.Error("a certificate whose key has not come yet replaced the good one")
	}
	overwrite(t, served.KeyFile, renewed.KeyFile)
	if overwrite(t, old.CertFile, next.CertFile); !serves(next) || serves(old) {
		t.Fatal("the new certificate and authority are not the only ones in use")
	}

	overwrite(t, shown.CertFile, issued.CertFile)
	overwrite(t, shown.KeyFile, issued.KeyFile)
	harness.Terminate(t, coordinator)
	harness.Start(t, flags...)
	awaitLog(watch, "watch resumed")
}

func TestHTTPClientsTakeANewAuthorityAndWebhookSecret(t *testing.T) {
	t.Parallel()
	secretOf := func(letter string) string {
		return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	}
	verifier, err := standardwebhooks.NewWebhook(secretOf("n"))
	if err != nil {
		t.Fatal(err)
	}
	var delivered atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			delivered.Store(verifier.Verify(body, r.Header) == nil)
		}
	}))
	ca := adaptertest.NewCA(t)
	server.TLS = &tls.Config{Certificates: ca.ClientConfig("server").Certificates}
	server.StartTLS()
	t.Cleanup(server.Close)

	trusted, secret, address := adaptertest.NewCA(t).CertFile, newLiveFile(t, "%s", secretOf("o")), adaptertest.FreeAddr(t)
	coordinator := harness.StartWithEnv(t, []string{"SSL_CERT_FILE=" + trusted}, "coordinator", "--listen", address, "--webhook", server.URL, "--webhook-secret-file", secret.path)
	awaitLog(coordinator, "leading discovery")
	worker := harness.StartWorker(t, "edge-1", "--coordinator", "http://"+address, "--heartbeat", "200ms", "--health-url", server.URL, "--health-ca", trusted)
	awaitLog(worker, "unknown authority")

	secret.write("%s", secretOf("n"))
	hangUp(coordinator)
	awaitLog(coordinator, "took a new value")
	overwrite(t, trusted, ca.CertFile)
	coordinator.Await("a delivery with the new signature", delivered.Load)
}

func TestAMissingTokenFileHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	secret, readToken, address := newLiveFile(t, "old-secret"), newLiveFile(t, "reader"), adaptertest.FreeAddr(t)
	coordinator := harness.Start(t, "coordinator", "--listen", address, "--api-secret-file", secret.path, "--read-token-file", readToken.path)
	awaitLog(coordinator, "listening")
	if err := os.Remove(readToken.path); err != nil {
		t.Fatal(err)
	}
	secret.write("new-secret")
	for _, token := range []string{"new-secret", "reader"} {
		coordinator.Await(token+" to be taken", func() bool { return harness.Run(t, "workers", "--url", address, "--token", token).Status == 0 })
	}
}
