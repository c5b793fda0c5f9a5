package discovery

import (
	"context"
	"log/slog"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/domain/liveness"
	"github.com/appproxy-discovery/rollcall/ports"
)

// NewUnconfiguredBackend stands for a backend that has stored instances but is no
// longer configured. It looks like a registry that was emptied, so its instances
// are held for the grace and then end, by the same rules as any others.
func NewUnconfiguredBackend(name string, grace time.Duration, log *slog.Logger) *Backend {
	return NewBackend(name, unconfigured{name}, grace, log)
}

type unconfigured struct{ name string }

func (unconfigured) Source() domain.Source        { return "" }
func (u unconfigured) Address() string            { return u.name }
func (unconfigured) Key(instanceID string) string { return instanceID }

func (unconfigured) List(context.Context, func(ports.Reading) error) (ports.Order, error) {
	return 1, nil
}

func (unconfigured) Read(context.Context, []string) (ports.Reading, error) {
	return ports.Reading{Order: 1}, nil
}

func (unconfigured) Probe(context.Context) (domain.RegistryIdentity, error) {
	return domain.RegistryIdentity{Name: liveness.Unconfigured}, nil
}

func (unconfigured) Watch(ctx context.Context, _ func(ports.Hint)) error {
	<-ctx.Done()
	return ctx.Err()
}
