package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/appproxy-discovery/rollcall/ports"
)

const (
	modeWatch = "watch"
	// removalDelay delays the hint of a removal, by up to twice this long. The
	// goodbye comes on the other watch, and without it the removal looks like a crash.
	removalDelay = 75 * time.Millisecond
)

// Watch follows records, goodbyes and keepalives from now on. Its first hint has the
// goodbyes that are still stored. It never resumes: it ends when its connection
// breaks or goes silent, its member loses the leader, or it falls behind a compaction.
func (r *Registry) Watch(ctx context.Context, hint func(ports.Hint)) error {
	tasks, watchCtx := errgroup.WithContext(ctx)
	w := &watch{
		registry: r, layout: r.client.layout, hint: hint,
		responses: make(chan *pb.WatchResponse), progressWanted: make(chan chan<- ports.Order),
	}
	tasks.Go(func() error {
		// This read renews a stale token, and tells whether etcd was restored since our last read.
		now, err := r.Read(watchCtx, []string{""})
		if err != nil {
			return err
		}
		w.epoch = uint64(now.Order) >> revisionBits
		tasks.Go(func() error { return explain(watchCtx, "watch", w.receive(watchCtx)) })
		return w.deliver(watchCtx)
	})
	return tasks.Wait()
}

type watch struct {
	registry  *Registry
	layout    layout
	hint      func(ports.Hint)
	responses chan *pb.WatchResponse
	epoch     uint64
	// stream is set before the first response.
	stream pb.Watch_WatchClient
	// progressWanted carries channels that have room for the answer.
	progressWanted chan chan<- ports.Order

	// Instances whose removal is delayed. Each tick reports removedBefore, and moves removedLately there.
	removedLately, removedBefore []string
}

// receive always ends with an error. clientv3's Watcher would instead reconnect
// without telling its caller, and after a restore wait for a revision yet to come.
func (w *watch) receive(ctx context.Context) error {
	client := w.registry.client
	stream, err := pb.NewWatchClient(client.conn).Watch(withToken(clientv3.WithRequireLeader(ctx), client.session.current.Load()))
	if err != nil {
		return err
	}
	w.stream = stream
	for _, prefix := range w.prefixes() {
		create := &pb.WatchCreateRequest{Key: []byte(prefix), RangeEnd: []byte(endOf(prefix))}
		if stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}) != nil {
			break // Recv has the cause
		}
	}
	for created := 0; ; {
		response, err := stream.Recv()
		if response.GetCreated() {
			created++
		}
		switch {
		case err != nil:
			return err
		case response.Created && created == len(w.prefixes()): // a role may lack the keepalives, as reading them reports
		case response.CompactRevision != 0:
			return fmt.Errorf("etcd has compacted its history up to revision %d", response.CompactRevision)
		case response.Canceled:
			return fmt.Errorf("etcd ended it: %s", response.CancelReason)
		}
		select {
		case w.responses <- response:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watch) prefixes() []string {
	return []string{w.layout.goodbyes, w.layout.records, w.layout.keepalives}
}

func (w *watch) deliver(ctx context.Context) error {
	if err := w.start(ctx); err != nil {
		return err
	}
	w.registry.watching.Store(w)
	defer w.registry.watching.CompareAndSwap(w, nil)
	var release <-chan time.Time
	var progress chan<- ports.Order
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case progress = <-w.progressWanted:
			w.requestProgress()
		case response := <-w.responses:
			if response.WatchId == progressID && progress != nil {
				progress <- moment{w.epoch, response.Header.GetRevision()}.order()
				progress = nil
			}
			for revision := range runs(response.Events, func(e *mvccpb.Event) int64 { return e.Kv.ModRevision }) {
				w.deliverRevision(revision)
			}
		case <-release:
			if len(w.removedBefore) > 0 {
				w.hint(ports.Hint{Touched: w.removedBefore})
			}
			release, w.removedBefore, w.removedLately = nil, w.removedLately, nil
		}
		if release == nil && len(w.removedLately)+len(w.removedBefore) > 0 {
			release = time.After(removalDelay)
		}
	}
}

// start waits for every watch and gives the first hint. Events until then are
// dropped, since that hint and the listing that it causes cover them.
func (w *watch) start(ctx context.Context) error {
	timeout := time.After(2 * requestTimeout)
	for awaited := len(w.prefixes()); awaited > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return errors.New("watch: etcd did not answer in time")
		case response := <-w.responses:
			if response.Created {
				awaited--
			}
		}
	}
	first := ports.Hint{Mode: modeWatch}
	for scan := w.registry.client.scan(w.layout.goodbyes); !scan.done; {
		if err := scan.next(ctx, "list goodbyes", func(e entry) { w.addGoodbye(&first, e) }); err != nil {
			return err
		}
	}
	w.hint(first)
	return nil
}
