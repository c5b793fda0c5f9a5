package commit

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// onceSilentDatabase never answers its first save.
type onceSilentDatabase struct {
	ports.Database
	asked   bool
	savedAt time.Time
}

func (s *onceSilentDatabase) SaveHeartbeats(ctx context.Context, _ []ports.Heartbeat) error {
	if !s.asked {
		s.asked = true
		<-ctx.Done()
	}
	if ctx.Err() == nil {
		s.savedAt = time.Now()
	}
	return ctx.Err()
}

func TestSilentConnectionDoesNotHoldHeartbeatsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &onceSilentDatabase{}
		heartbeats := NewHeartbeats(db, time.Second, slog.New(slog.DiscardHandler))
		heartbeats.Add(domain.InstanceRef{Authority: "edge-1"}, time.Now())
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		heartbeats.Run(ctx)
		if took := db.savedAt.Sub(start); took < 0 || took > 6*time.Second {
			t.Errorf("the heartbeat was saved after %v, want 6s at most", took)
		}
	})
}
