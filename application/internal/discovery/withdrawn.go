package discovery

import (
	"context"
	"log/slog"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// NewWithdrawnBackend stands for a backend that has stored instances but is no
// longer configured. It looks like a store that was emptied, so its instances
// are held for the grace and then end, by the same rules as any others.
func NewWithdrawnBackend(name string, grace time.Duration, log *slog.Logger) *Backend {
	return NewBackend(name, withdrawn{name}, grace, log)
}

type withdrawn struct{ name string }

func (withdrawn) identity() domain.RegistryIdentity {
	return domain.RegistryIdentity{Name: "withdrawn"}
}

func (withdrawn) Source() domain.Source        { return "" }
func (w withdrawn) Address() string            { return w.name }
func (withdrawn) Key(instanceID string) string { return instanceID }

func (withdrawn) List(context.Context, func(ports.Reading) error) (ports.Order, error) { return 1, nil }

func (withdrawn) Read(context.Context, []string) (ports.Reading, error) {
	return ports.Reading{Order: 1}, nil
}

func (w withdrawn) Probe(context.Context) (domain.RegistryIdentity, error) { return w.identity(), nil }

func (withdrawn) Watch(ctx context.Context, _ func(ports.Hint)) error {
	<-ctx.Done()
	return ctx.Err()
}
