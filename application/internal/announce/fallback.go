package announce

import (
	"context"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// maxOverlap is how long direct heartbeats outlast an outage, unless the TTL is
// shorter. With the direct timeout it spans several of the coordinator's polls,
// so the record is seen again even if every hint is lost.
const maxOverlap = time.Minute

type fallbackPath struct {
	instance     Instance
	coordinators []ports.Registrar
	outage       *Outage
	// direct is nil between outages.
	direct *directPath
}

// AsFallback registers the instance during each outage. Afterwards it lets the
// registration lapse, since a goodbye would end the instance in the registries too.
func AsFallback(instance Instance, coordinators []ports.Registrar, outage *Outage) Path {
	return &fallbackPath{instance: instance, coordinators: coordinators, outage: outage}
}

func (p *fallbackPath) Keep(ctx context.Context) {
	needed := func() bool { return p.outage.within(min(p.instance.TTL, maxOverlap)) }
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.outage.began:
		}
		if !needed() {
			continue
		}
		p.instance.Log.Info("falling back to direct registration while a registry does not answer")
		p.direct = newDirectPath(p.instance, p.coordinators)
		p.direct.keepWhile(ctx, needed)
		if ctx.Err() != nil {
			return
		}
		p.direct = nil
		p.instance.Log.Info("discovery works again; letting the direct registration lapse")
	}
}

func (p *fallbackPath) Leave(ctx context.Context, reason domain.Reason) {
	if p.direct != nil {
		p.direct.Leave(ctx, reason)
	}
}

func (p *fallbackPath) HandOver(context.Context) {}
