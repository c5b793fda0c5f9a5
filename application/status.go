package application

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	// statusEvery bounds what a storm of changes costs each follower of the status.
	statusEvery = 250 * time.Millisecond
	// refreshTimeout covers a change of leader and a listing of the largest fleet.
	refreshTimeout = time.Minute
)

// Status says whether the coordinator's view can be trusted now. While the
// database is down it gives what was last known, with DatabaseError set.
func (c *Coordinator) Status(ctx context.Context) domain.DiscoveryStatus {
	status := c.view.Status(ctx)
	status.DirectPhase, status.Attached = c.config.DirectPhase, c.config.Attach
	if status.ServiceGroup == "" {
		status.ServiceGroup = c.config.ServiceGroup
	}
	return status
}

// FollowStatus yields the status now and whenever it has changed, until ctx
// ends. Changes that come close together are yielded as one.
func (c *Coordinator) FollowStatus(ctx context.Context) iter.Seq[domain.DiscoveryStatus] {
	return func(yield func(domain.DiscoveryStatus) bool) {
		var last domain.DiscoveryStatus
		for {
			moved := c.feed.Moved()
			_, reported := c.view.Report()
			status := c.Status(ctx)
			last.Now = status.Now
			if ctx.Err() != nil || !reflect.DeepEqual(status, last) && !yield(status) {
				return
			}
			last = status
			if !pace.Sleep(ctx, statusEvery) {
				return
			}
			var recheck <-chan time.Time // a failed count ends without a signal
			if status.DatabaseError != "" {
				recheck = time.After(time.Second)
			}
			select {
			case <-moved:
			case <-reported:
			case <-recheck:
			case <-ctx.Done():
			}
		}
	}
}

// Held reports whether the status counts the worker as held. It does no I/O.
func (c *Coordinator) Held(authority string) bool {
	report, _ := c.view.Report()
	return report.IsHeld(authority)
}

// Refresh returns once a listing begun after the call has been committed, and
// counts what changed meanwhile. Concurrent calls share a listing, on whichever
// coordinator leads. force also ends a hold. If a backend cannot be listed, the
// others still are, and the error wraps [domain.ErrUnavailable].
func (c *Coordinator) Refresh(ctx context.Context, force bool) (domain.Tally, error) {
	ticket, err := c.refreshes.Call(ctx, refreshRequest{force, actorOf(ctx)})
	if err != nil {
		return domain.Tally{}, err
	}
	c.view.Poke()
	report, err := c.awaitReport(ctx, refreshTimeout, "finished the refresh", func(report domain.Report) bool { return report.Refresh.Ticket >= ticket })
	if report.Refresh.Error != "" {
		err = fmt.Errorf("%w: %s", domain.ErrUnavailable, report.Refresh.Error)
	}
	return report.Refresh.Tally, err
}

// awaitReport returns the first report that is done. what names the leader's deed, for the error.
func (c *Coordinator) awaitReport(ctx context.Context, limit time.Duration, what string, done func(domain.Report) bool) (domain.Report, error) {
	for timeout := time.After(limit); ; {
		report, changed := c.view.Report()
		if done(report) {
			return report, nil
		}
		select {
		case <-changed:
		case <-timeout:
			return domain.Report{}, fmt.Errorf("%w: no leader %s within %s", domain.ErrUnavailable, what, limit)
		case <-ctx.Done():
			return domain.Report{}, ctx.Err()
		}
	}
}

type refreshRequest struct {
	force bool
	actor string
}

func (c *Coordinator) requestRefresh(ctx context.Context, requests []refreshRequest) (tickets []int64, err error) {
	var ticket int64
	forced := slices.IndexFunc(requests, func(r refreshRequest) bool { return r.force })
	if forcer, ok := c.db.(ports.RefreshForcer); ok && forced >= 0 {
		ticket, err = forcer.ForceRefresh(ctx, requests[forced].actor)
	} else {
		ticket, err = c.db.RequestRefresh(ctx, forced >= 0)
	}
	return slices.Repeat([]int64{ticket}, len(requests)), err
}
