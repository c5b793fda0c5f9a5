package etcd

import (
	"bytes"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// layout names the keys of one service group.
type layout struct {
	records  string
	goodbyes string
	marker   string
}

func newLayout(namespace, group string) layout {
	root := "/sorna/" + namespace + "/"
	return layout{
		records:  root + "ai/backend/service_discovery/" + group + "/",
		goodbyes: root + "rollcall/" + group + "/goodbye/",
		marker:   root + "rollcall/" + group + "/marker",
	}
}

// leaves is the prefix of one record's keys.
func (l layout) leaves(instanceID string) string { return l.records + instanceID + "/" }

// split takes a key under records.
func (l layout) split(key []byte) (instanceID, path []byte) {
	instanceID, path, _ = bytes.Cut(key[len(l.records):], []byte("/"))
	return instanceID, path
}

func endOf(prefix string) string { return clientv3.GetPrefixRangeEnd(prefix) }

// getOp reads one key if end is empty, and the newest if revision is zero.
func getOp(key, end string, revision int64) *pb.RequestOp {
	get := &pb.RangeRequest{Key: []byte(key), RangeEnd: []byte(end), Revision: revision}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: get}}
}

func putOp(key, value string, lease int64) *pb.RequestOp {
	put := &pb.PutRequest{Key: []byte(key), Value: []byte(value), Lease: lease}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}}
}

func deleteOp(key, end string) *pb.RequestOp {
	remove := &pb.DeleteRangeRequest{Key: []byte(key), RangeEnd: []byte(end)}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: remove}}
}

func nestedOp(ops []*pb.RequestOp) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{Success: ops}}}
}

func ifExists(key string) []*pb.Compare {
	return []*pb.Compare{{
		Key: []byte(key), Target: pb.Compare_VERSION, Result: pb.Compare_GREATER, TargetUnion: &pb.Compare_Version{},
	}}
}
