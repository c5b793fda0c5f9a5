package ports

import (
	"context"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Sink takes the event log out of rollcall, as a webhook does. The leader hands
// it every change in order, one at a time, and repeats a change until Deliver
// returns nil. After a crash the latest changes may come again.
type Sink interface {
	// Name is stable across restarts, and holds no secret. Progress is saved under it.
	Name() string
	// Deliver returns within a bounded time; nil for a change that it does not want.
	Deliver(ctx context.Context, change domain.Change) error
}
