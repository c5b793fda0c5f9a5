package etcd

import (
	"bytes"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// FuzzReadPage checks that any bytes are survived, and that a reply is read as the protobuf library reads it.
func FuzzReadPage(f *testing.F) {
	seed, err := proto.Marshal(&etcdserverpb.RangeResponse{
		Header: &etcdserverpb.ResponseHeader{ClusterId: 1, Revision: 300}, More: true, Count: 2,
		Kvs: []*mvccpb.KeyValue{{Key: []byte("a"), Value: []byte("1"), Lease: 7}, {Key: []byte("b"), ModRevision: 3}},
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, reply []byte) {
		_, _ = readPage(reply, func(entry) {})
		var want etcdserverpb.RangeResponse
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(reply, &want) != nil || want.GetHeader().GetRevision() == 0 {
			return
		}
		reply, _ = proto.Marshal(&want) // as etcd would write it
		var entries []entry
		got, err := readPage(reply, func(e entry) { entries = append(entries, e) })
		same := slices.EqualFunc(entries, want.Kvs, func(e entry, kv *mvccpb.KeyValue) bool {
			return bytes.Equal(e.key, kv.Key) && bytes.Equal(e.value, kv.Value) && e.leased == (kv.Lease != 0)
		})
		if err != nil || !same || got.revision != want.Header.Revision || got.more != want.More {
			t.Fatalf("readPage() = %+v, %v with %+v; want %v", got, err, entries, &want)
		}
	})
}
