package redis

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/adapters/internal/record"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// watchCheck is how often a watch checks that its masters answer and have not changed.
const watchCheck = 2 * time.Second

// The values of [ports.Hint.Mode].
const (
	modePubSub   = "pub/sub"
	modeKeyspace = "pub/sub and keyspace notifications"
)

// Watch subscribes to every master: to our announcers' hints, and to keyspace
// notifications if they are on. It ends when a connection does, or a master changes.
func (r *Registry) Watch(ctx context.Context, hint func(ports.Hint)) error {
	err := r.watch(ctx, hint)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return explain("watch", err)
}

func (r *Registry) watch(ctx context.Context, hint func(ports.Hint)) error {
	first, err := r.readTopology(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	mode := modeKeyspace
	subscriptions := make([]*subscription, len(first.masters))
	for i, master := range first.masters {
		if subscriptions[i], err = subscribe(ctx, master, r.layout.hintChannel(), watchCheck); err != nil {
			return err
		}
		defer subscriptions[i].close()
		notified, err := r.followKeyspace(ctx, master, subscriptions[i])
		if err != nil {
			return err
		}
		if !notified {
			mode = modePubSub
		}
	}
	hint(ports.Hint{Mode: mode})

	var oneAtATime sync.Mutex
	for i, master := range first.masters {
		tasks.Go(func() error {
			return subscriptions[i].receive(ctx, func(message *goredis.Message) {
				if h, ok := r.hintOf(ctx, master, message); ok {
					oneAtATime.Lock()
					defer oneAtATime.Unlock()
					hint(h)
				}
			})
		})
	}
	tasks.Go(func() error { return r.awaitNewMaster(ctx, first) })
	return tasks.Wait()
}

// followKeyspace subscribes to keyspace notifications, and reports whether the
// setting shows them on. Where CONFIG is denied, it subscribes and reports false.
func (r *Registry) followKeyspace(ctx context.Context, master *goredis.Client, s *subscription) (bool, error) {
	const setting = "notify-keyspace-events"
	config, err := await(ctx, func() (map[string]string, error) { return master.ConfigGet(ctx, setting).Result() })
	if err != nil && !isReply(err) {
		return false, err
	}
	err = s.confirm(ctx, s.pubsub.PSubscribe(ctx, r.layout.keyspacePrefix()+r.layout.keyPattern()))
	if isReply(err) {
		return false, nil
	}
	flags := config[setting]
	return strings.Contains(flags, "K") && strings.ContainsAny(flags, "Aghx"), err
}

func (r *Registry) hintOf(ctx context.Context, master *goredis.Client, message *goredis.Message) (ports.Hint, bool) {
	if id, ok := strings.CutPrefix(message.Channel, r.layout.keyspacePrefix()+r.layout.key("")); ok {
		return ports.Hint{Touched: []string{id}}, true
	}
	var n notice
	// Every master of a cluster relays a notice. Only the key's own master is sure to
	// send a goodbye before the key's removal, which alone would look like a crash.
	if json.Unmarshal([]byte(message.Payload), &n) != nil || !r.client.owns(ctx, master, r.layout.key(n.ID)) {
		return ports.Hint{}, false
	}
	if n.Event == goodbyeEvent {
		goodbye := domain.Goodbye{Authority: n.Authority, InstanceID: n.ID, Reason: domain.WithdrawalReason(string(n.Reason))}
		return ports.Hint{Goodbyes: []domain.Goodbye{goodbye}}, record.CheckGoodbye(goodbye) == nil
	}
	return ports.Hint{Touched: []string{n.ID}}, n.ID != ""
}

// topology is the masters at one time.
type topology struct {
	masters []*goredis.Client
	// servers lists their run ids, which change in a failover even if the address does not.
	servers string
}

func (r *Registry) readTopology(ctx context.Context) (topology, error) {
	return await(ctx, func() (t topology, err error) {
		if t.masters, err = r.client.masters(ctx); err != nil {
			return t, err
		}
		for _, master := range t.masters {
			info, err := master.Info(ctx, "server").Result()
			if err != nil && !denied(err) {
				return t, err
			}
			t.servers += master.Options().Addr + " " + infoField(info, "run_id") + "\n"
		}
		return t, nil
	})
}

// awaitNewMaster notices a failover in which the old master keeps answering pings.
func (r *Registry) awaitNewMaster(ctx context.Context, first topology) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchCheck):
		}
		now, err := r.readTopology(ctx)
		if err != nil {
			return err
		}
		if now.servers != first.servers {
			return errors.New("a master has changed")
		}
	}
}
