package announce

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// maxDirectHeartbeat is a third of a coordinator's default direct timeout.
const maxDirectHeartbeat = 10 * time.Second

type directPath struct {
	instance      Instance
	registrations []*registration
	// current is the index of the coordinator that answered last.
	current int
}

// Directly keeps the instance registered with one of the coordinators.
func Directly(instance Instance, coordinators []ports.Registrar) Path {
	return newDirectPath(instance, coordinators)
}

func newDirectPath(instance Instance, coordinators []ports.Registrar) *directPath {
	p := &directPath{instance: instance}
	for _, coordinator := range coordinators {
		p.registrations = append(p.registrations, &registration{
			coordinator: coordinator,
			record:      instance.Record,
			log:         instance.Log.With("coordinator", coordinator.Address()),
		})
	}
	return p
}

func (p *directPath) Keep(ctx context.Context) {
	p.keepWhile(ctx, func() bool { return true })
}

func (p *directPath) keepWhile(ctx context.Context, needed func() bool) {
	interval := min(p.instance.Heartbeat, maxDirectHeartbeat)
	backoff := newBackoff(interval)
	for needed() {
		due := time.Now().Add(interval)
		if p.renewAny(ctx) {
			backoff.Reset()
		} else {
			due = time.Now().Add(backoff.Next())
		}
		if !pace.Sleep(ctx, time.Until(due)) {
			return
		}
	}
}

// renewAny asks the current coordinator, then the others in order.
func (p *directPath) renewAny(ctx context.Context) bool {
	if p.registrations[p.current].renew(ctx) {
		return true
	}
	for i, r := range p.registrations {
		if i != p.current && r.renew(ctx) {
			p.current = i
			return true
		}
	}
	return false
}

func (p *directPath) Leave(ctx context.Context, reason domain.Reason) {
	var leaving sync.WaitGroup
	for _, r := range p.registrations {
		leaving.Go(func() { r.end(ctx, reason) })
	}
	leaving.Wait()
}

func (p *directPath) HandOver(context.Context) {}

type standing int

const (
	untried standing = iota
	registered
	unreachable
	refused
)

// registration is the instance's standing with one coordinator.
type registration struct {
	coordinator ports.Registrar
	record      domain.Record
	log         *slog.Logger

	standing standing
	// workerID outlasts a failure, for the goodbye. It is zero until we register,
	// and once no further goodbye may be sent.
	workerID uuid.UUID
}

func (r *registration) renew(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	err := r.heartbeatOrRegister(ctx)
	was := r.standing
	r.standing = standingAfter(err)
	switch r.standing {
	case was:
	case registered:
		r.log.Info("registered directly", "worker_id", r.workerID)
	case refused:
		r.log.Warn("the coordinator refuses direct registration; still running, and retrying", "error", err)
	default:
		r.log.Warn("cannot register with the coordinator; still running, and retrying until it answers", "error", err)
	}
	return err == nil
}

func standingAfter(err error) standing {
	switch {
	case err == nil:
		return registered
	case errors.Is(err, domain.ErrUnauthenticated), errors.Is(err, domain.ErrForbidden), errors.Is(err, domain.ErrRegistrationDisabled):
		return refused
	}
	return unreachable
}

// heartbeatOrRegister registers after any failure, since the coordinator may
// have dropped the instance meanwhile. Shutdown does not interrupt it: a goodbye
// needs the id in the reply.
func (r *registration) heartbeatOrRegister(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if r.standing == registered {
		err := r.coordinator.Heartbeat(ctx, r.workerID, r.record.InstanceID)
		if !errors.Is(err, domain.ErrNotFound) {
			return err
		}
		r.log.Info("the coordinator has forgotten this worker; registering again")
	}
	workerID, err := r.coordinator.Register(ctx, r.record)
	if err == nil {
		r.workerID = workerID
	}
	return err
}

func (r *registration) end(ctx context.Context, reason domain.Reason) {
	if r.workerID == uuid.Nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var understood bool
	var err error
	if coordinator, ok := r.coordinator.(ports.FailureDeregistrar); ok && reason != "" {
		understood, err = coordinator.DeregisterFor(ctx, r.workerID, r.record.InstanceID, reason)
	} else {
		err = r.coordinator.Deregister(ctx, r.workerID, r.record.InstanceID)
	}
	if !understood {
		r.workerID = uuid.Nil
	}
	if err != nil {
		r.log.Warn("cannot say goodbye to the coordinator; the registration will time out by itself", "error", err)
		return
	}
	r.log.Info("deregistered")
}
