// Command stockworker stands in for Backend.AI's proxy worker. It registers, then
// opens its port, answers /status and heartbeats every 10 s. At SIGTERM it closes
// its port and then deregisters.
//
// It prints "heartbeating" after its second heartbeat, and "asked by ADDRESS" the
// first time that a host asks for the status at one of its ports.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	heartbeatPeriod = 10 * time.Second
	// retryPause is shorter than a stock worker's, which only delays its start.
	retryPause = 100 * time.Millisecond
)

var (
	coordinator = flag.String("coordinator", "", "URL to register at, if any")
	secret      = flag.String("secret", "", "the coordinator's API secret")
	authority   = flag.String("authority", "", "the worker's name")
	hostname    = flag.String("hostname", "", "the address to register")
	port        = flag.Int("port", 0, "the API port, on every address of the host")
	ports       = flag.Int("ports", 1, "how many consecutive ports to serve, as if for that many workers")
	idleTimeout = flag.Duration("idle-timeout", 30*time.Second, "when to close an idle connection")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if *coordinator == "" {
		serve(ctx)
		return
	}
	path := register(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { heartbeat(ctx, path) })
	serve(ctx)
	beating.Wait()
	if err := call(context.Background(), http.MethodDelete, path, "", nil); err != nil {
		log.Print(err)
	}
}

// register returns the path of the worker's row.
func register(ctx context.Context) string {
	body := fmt.Sprintf(`{"authority": %q, "hostname": %q, "api_port": %d, "protocol": "http", "frontend_mode": "port",
		"port_range": [10205, 10300], "tls_listen": false, "tls_advertised": false, "accepted_traffics": ["interactive"]}`,
		*authority, *hostname, *port)
	var row struct{ ID string }
	for call(ctx, http.MethodPut, "/api/worker", body, &row) != nil && ctx.Err() == nil {
		time.Sleep(retryPause)
	}
	path := "/api/worker/" + row.ID
	if err := call(ctx, http.MethodGet, path+"/circuits", "", nil); err != nil {
		log.Fatal(err)
	}
	return path
}

func heartbeat(ctx context.Context, path string) {
	for sent, ticks := 0, time.Tick(heartbeatPeriod); ; {
		if err := call(ctx, http.MethodPatch, path, "", nil); err != nil {
			log.Print(err)
		} else if sent++; sent == 2 {
			fmt.Println("heartbeating")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// serve returns once ctx has ended and the ports are closed.
func serve(ctx context.Context) {
	var asked sync.Map
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `{"api_version": "v2"}`)
		client, _, _ := strings.Cut(r.RemoteAddr, ":")
		if _, known := asked.LoadOrStore(client+" "+r.Host, true); !known {
			fmt.Println("asked by", client)
		}
	})
	server := &http.Server{Handler: routes, IdleTimeout: *idleTimeout}
	for i := range *ports {
		listener, err := net.Listen("tcp4", fmt.Sprint(":", *port+i))
		if err != nil {
			log.Fatal(err)
		}
		go func() { _ = server.Serve(listener) }() // ends with Close
	}
	<-ctx.Done()
	server.Close()
}

func call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, *coordinator+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-BackendAI-Token", *secret)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	case err == nil && reply != nil:
		return json.Unmarshal(text, reply)
	}
	return err
}
