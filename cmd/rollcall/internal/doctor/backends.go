package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/redis"
	"github.com/appproxy-discovery/rollcall/application"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/discovery"
	"github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/terminal"
	"github.com/appproxy-discovery/rollcall/domain"
)

func isBare(record application.SurveyedRecord) (authority string, bare bool) {
	if err, bare := errors.AsType[*domain.BareRecordError](record.Err); bare {
		return err.Authority, true
	}
	return record.Instance.Authority, false
}

func (e *exam) checkBackends(ctx context.Context) {
	if len(e.Discovery) == 0 {
		e.add(skipped, "backend", "Pass --discovery, or the coordinator's --config, to read the registries from here.")
		return
	}
	var err error
	if e.registries, err = discovery.Registries(e, e.Discovery, e.ServiceGroup, e.quiet); err != nil {
		e.add(fail, "backend", "%v", err)
		return
	}
	e.surveys = application.Survey(ctx, e.registries, e.StaleAfter)
	for _, survey := range e.surveys {
		if survey.Err != nil {
			e.add(fail, "backend", "%s cannot be listed: %v", survey.Address, survey.Err)
		} else {
			e.checkRecords(survey)
		}
	}
	for _, registry := range e.registries {
		if server, isRedis := registry.(*redis.Registry); isRedis {
			e.checkConnections(ctx, server)
		}
	}
}

// checkConnections leaves a failure to the listing, which has reported it.
func (e *exam) checkConnections(ctx context.Context, server *redis.Registry) {
	switch used, limit, err := server.Connections(ctx); {
	case err != nil || limit == 0:
	case used > limit*3/4:
		e.add(warn, "backend", "%s has %d of the %d connections that it allows, and each worker needs two. Raise its maxclients.", server.Address(), used, limit)
	default:
		e.add(ok, "backend", "%s has connections left for %s.", server.Address(), terminal.Count((limit-used)/2, "more worker"))
	}
}

func (e *exam) checkRecords(survey application.RegistrySurvey) {
	e.add(ok, "backend", "%s holds %s of the group %s.", survey.Address, terminal.Count(len(survey.Records), "record"), e.ServiceGroup)
	if survey.KeepaliveErr != nil {
		e.add(warn, "backend", "%s: keepalives may not be read, so a dead worker is LOST only after its TTL: %v", survey.Address, survey.KeepaliveErr)
	}
	var rejected, lapsed, stale, ahead []string
	for _, record := range survey.Records {
		authority, noSpec := isBare(record)
		switch {
		case noSpec:
			e.bare = append(e.bare, authority)
		case record.Err != nil:
			rejected = append(rejected, rejection(record.Key, record.Err.Error()))
		case record.Lapsed:
			lapsed = append(lapsed, authority)
		case record.Stale:
			stale = append(stale, authority)
		default:
			e.fleet[authority], e.announced[authority] = record.Instance.Spec, true
		}
		if time.Until(record.HeartbeatAt) > maxSkew {
			ahead = append(ahead, authority)
		}
	}
	e.warnEach("records", rejected)
	e.warnOf("records", lapsed, lapsedAdvice)
	e.warnOf("records", stale, staleAdvice)
	e.warnOf("clocks", ahead, "the heartbeat is in the future, so the worker's clock is ahead of this machine's. No status depends on that.")
}

// checkBareRecords skips a worker that also has a full record: a stock worker goes
// on writing its bare one after it gets a sidecar.
func (e *exam) checkBareRecords() {
	unannounced := slices.DeleteFunc(e.bare, func(authority string) bool { return e.announced[authority] })
	e.warnOf("records", unannounced, domain.BareRecord{}.Advice())
}

const lapsedAdvice = "a record's keepalive has lapsed, so that record does not count. Its announcer or its host died, hangs or is cut off."

const staleAdvice = "the record has no TTL or lease and its heartbeat is older than --stale-after. " +
	"The worker has stopped, or its clock is behind; it counts once its heartbeat changes."

func rejection(key, reason string) string { return fmt.Sprintf("%s is rejected: %s", key, reason) }
