package etcd

import (
	"bytes"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// layout names the keys of one service group.
type layout struct {
	records    string
	goodbyes   string
	keepalives string
	marker     string
}

// reasonLeaf follows a goodbye's key in that of its reason. Release 1 ignores such a key.
const reasonLeaf = "/reason"

func newLayout(namespace, group string) layout {
	root := "/sorna/" + namespace + "/"
	return layout{
		records:    root + "ai/backend/service_discovery/" + group + "/",
		goodbyes:   root + "rollcall/" + group + "/goodbye/",
		keepalives: root + "rollcall/" + group + "/keepalive/",
		marker:     root + "rollcall/" + group + "/marker",
	}
}

// leaves is the prefix of one record's keys.
func (l layout) leaves(instanceID string) string { return l.records + instanceID + "/" }

// split cuts a key under records into the instance's id and the leaf's path.
func (l layout) split(key []byte) (instanceID, path []byte) {
	instanceID, path, _ = bytes.Cut(key[len(l.records):], []byte("/"))
	return instanceID, path
}

func endOf(prefix string) string { return clientv3.GetPrefixRangeEnd(prefix) }

func exists(key string) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.Version(key), ">", 0)}
}
