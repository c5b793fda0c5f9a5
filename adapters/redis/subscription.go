package redis

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

var errSilent = errors.New("the subscription has gone silent")

// subscription is one connection to one master. It fails where go-redis's would
// reconnect, since the caller must know that it may have missed messages.
type subscription struct {
	client    *goredis.Client
	pubsub    *goredis.PubSub
	pingAfter time.Duration
	cancel    context.CancelFunc
}

// subscribe returns once the master has confirmed. The connection closes with ctx.
func subscribe(ctx context.Context, master *goredis.Client, channel string, pingAfter time.Duration) (*subscription, error) {
	ctx, cancel := context.WithCancel(ctx)
	shared := master.Options()
	var dialed atomic.Bool
	client := goredis.NewClient(&goredis.Options{
		Addr: shared.Addr, CredentialsProvider: shared.CredentialsProvider,
		Protocol: shared.Protocol, DisableIdentity: true, MaintNotificationsConfig: withoutMaintenance(),
		ReadTimeout: requestTimeout, DialerRetries: 1,
		Dialer: func(_ context.Context, network, addr string) (net.Conn, error) {
			if dialed.Swap(true) {
				return nil, net.ErrClosed
			}
			return await(ctx, func() (net.Conn, error) {
				conn, err := shared.Dialer(ctx, network, addr)
				if err == nil {
					context.AfterFunc(ctx, func() { conn.Close() })
				}
				return conn, err
			})
		},
	})
	s := &subscription{client, client.Subscribe(ctx), pingAfter, cancel}
	if err := s.confirm(ctx, s.pubsub.Subscribe(ctx, channel)); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// confirm waits for Redis to confirm a subscription, unless err says that the request was not sent.
func (s *subscription) confirm(ctx context.Context, err error) error {
	for err == nil {
		var reply any
		reply, err = s.pubsub.ReceiveTimeout(ctx, requestTimeout)
		if _, ok := reply.(*goredis.Subscription); ok {
			break
		}
	}
	return err
}

// receive passes on each message until the connection fails or is silent.
func (s *subscription) receive(ctx context.Context, handle func(*goredis.Message)) error {
	for pinged := false; ; {
		timeout := s.pingAfter
		if pinged {
			timeout = requestTimeout
		}
		reply, err := s.pubsub.ReceiveTimeout(ctx, timeout)
		switch {
		case err == nil:
			pinged = false
			if message, ok := reply.(*goredis.Message); ok {
				handle(message)
			}
		case !timedOut(err):
			return err
		case pinged:
			return errSilent
		default:
			pinged = true
			if err := s.pubsub.Ping(ctx); err != nil {
				return err
			}
		}
	}
}

func (s *subscription) close() {
	s.cancel()
	s.pubsub.Close()
	s.client.Close()
}
