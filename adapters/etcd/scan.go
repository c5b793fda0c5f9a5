package etcd

import (
	"context"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
)

// pageKeys is about 300 records, or 1 MB.
const pageKeys = 6000

// scanner reads every key under a prefix, in pages, at one revision.
//
// A listing is 19 keys for each record, every few seconds, so the scanner reads
// a reply in place. With clientv3's Get, which allocates three times for each key,
// BenchmarkList takes twice the processor time and allocates six times the bytes.
type scanner struct {
	client   *client
	prefix   string
	revision int64 // set by the first page

	from, to string // the next page's range
	reply    []byte
	done     bool
}

// entry is valid until the next page.
type entry struct {
	key, value []byte
	leased     bool
}

func (c *client) scan(prefix string) *scanner {
	return &scanner{client: c, prefix: prefix, from: prefix, to: endOf(prefix)}
}

// next passes one page to visit, in key order.
func (s *scanner) next(ctx context.Context, action string, visit func(entry)) error {
	request := &pb.RangeRequest{Key: []byte(s.from), RangeEnd: []byte(s.to), Limit: pageKeys, Revision: s.revision}
	err := s.client.do(ctx, action, func(ctx context.Context) error {
		return s.client.conn.Invoke(ctx, pb.KV_Range_FullMethodName, request, &s.reply,
			grpc.ForceCodecV2(rawReplies{encoding.GetCodecV2(grpcproto.Name)}))
	})
	if err != nil {
		return err
	}
	page, err := readPage(s.reply, visit)
	if err != nil {
		return explain(ctx, action, err)
	}
	if s.revision == 0 {
		s.revision = page.revision
	}
	if s.from = s.to; page.more {
		s.from = string(page.lastKey) + "\x00"
	}
	s.to, s.done = s.segmentEnd(), s.from == endOf(s.prefix)
	return nil
}

// segmentEnd cuts the range where the first digit of a UUID changes. etcd walks
// its index to the end of a range whatever the limit, which would be quadratic.
func (s *scanner) segmentEnd() string {
	if rest, ok := strings.CutPrefix(s.from, s.prefix); ok {
		for digit := range strings.SplitSeq("123456789abcdef", "") {
			if rest < digit {
				return s.prefix + digit
			}
		}
	}
	return endOf(s.prefix)
}
