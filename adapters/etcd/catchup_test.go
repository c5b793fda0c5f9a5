package etcd_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/adapters/adaptertest/etcdtest"
	"github.com/appproxy-discovery/rollcall/ports"
	"github.com/appproxy-discovery/rollcall/ports/porttest"
)

func TestCatchUpNeedsAWatchThatIsCurrent(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{
		"embedded":  func(t *testing.T) string { return etcdtest.Start(t).URL() },
		"installed": func(t *testing.T) string { return etcdtest.StartCluster(t, etcdtest.Options{}).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			registry := newRegistry(t, url, group)
			catchUp := func(patience time.Duration) error {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				return registry.CatchUp(ctx)
			}
			adaptertest.WantError(t, catchUp(adaptertest.Patience), "no watch")

			hints := make(chan ports.Hint)
			go registry.Watch(t.Context(), func(hint ports.Hint) { //nolint:errcheck // ends with the test
				for range 2 { // the second send lets the watch go on
					select {
					case hints <- hint:
					case <-t.Context().Done():
					}
				}
			})
			<-hints
			<-hints
			adaptertest.Eventually(t, "an idle watch to be current", func() bool { return catchUp(time.Second) == nil })
			must(t, newAnnouncer(t, url, "other").Announce(t.Context(), porttest.SampleRecord("edge-1"), time.Hour))
			must(t, catchUp(adaptertest.Patience))

			must(t, newAnnouncer(t, url, group).Announce(t.Context(), porttest.SampleRecord("edge-1"), time.Hour))
			<-hints
			if err := catchUp(100 * time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("CatchUp of a stuck watch = %v, want a timeout", err)
			}
			<-hints
			must(t, catchUp(adaptertest.Patience))
		})
	}
}
