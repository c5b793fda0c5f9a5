package record

import (
	"encoding/binary"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// Paths of the leaves that an adapter looks at without decoding the record.
const (
	IDLeaf        = "id"
	NameLeaf      = "display_name"
	HeartbeatLeaf = "health_status/last_heartbeat"
)

// EncodeTree returns the leaves of a record in etcd, sorted by path, with a
// heartbeat at now.
func EncodeTree(r domain.Record, group string, now time.Time) ([]Field, error) {
	root, err := metadata(r, group, now)
	if err != nil {
		return nil, err
	}
	leaves := appendLeaves(nil, "", root)
	slices.SortFunc(leaves, byName)
	return leaves, checkSize(leaves)
}

func appendLeaves(leaves []Field, parent string, node loose.Node) []Field {
	for _, item := range node.Items {
		path := parent + strings.ReplaceAll(url.QueryEscape(item.Name), "+", "%20")
		switch item.Kind {
		case loose.Dict:
			leaves = appendLeaves(leaves, path+"/", item)
		case loose.String:
			leaves = append(leaves, Field{path, item.Text})
		default:
			leaves = append(leaves, Field{path, loose.Python.Print(item)})
		}
	}
	return leaves
}

func byName(a, b Field) int { return strings.Compare(a.Name, b.Name) }

// Tree gathers the leaves of one record after another, in any order. It keeps
// no more than a record may hold. The zero value is ready.
type Tree struct {
	packed    []byte // for each leaf: two 32-bit lengths, the path and the value
	name      []byte
	size      int
	sum       digest
	heartbeat time.Time
	keepalive time.Duration
}

// Add copies one leaf.
func (t *Tree) Add(path, content []byte) {
	if string(path) == HeartbeatLeaf {
		t.heartbeat = ParseTime(string(content))
	} else {
		t.sum.addBytes(path, content)
	}
	if string(path) == keepaliveField {
		t.keepalive = claimOf(string(content))
	}
	if string(path) == NameLeaf && len(content) <= domain.MaxRecordBytes {
		t.name = append(t.name[:0], content...)
	}
	if t.size += len(path) + len(content); t.size <= domain.MaxRecordBytes {
		t.packed = binary.LittleEndian.AppendUint32(t.packed, uint32(len(path)))
		t.packed = binary.LittleEndian.AppendUint32(t.packed, uint32(len(content)))
		t.packed = append(t.packed, path...)
		t.packed = append(t.packed, content...)
	}
}

// Take returns the record so far, and starts the next.
func (t *Tree) Take(id string) ports.RawRecord {
	raw := ports.RawRecord{InstanceID: id, Digest: uint64(t.sum), Keepalive: t.keepalive, Content: &treeContent{id, string(t.packed)}}
	if t.size > domain.MaxRecordBytes {
		raw = rejected(id, string(t.name), errTooLarge())
	}
	raw.HeartbeatAt = t.heartbeat
	*t = Tree{packed: t.packed[:0], name: t.name[:0]}
	return raw
}

type treeContent struct {
	id, packed string
}

func (c *treeContent) Decode() (domain.Record, error) {
	leaves := make([]Field, 0, 24)
	for rest := c.packed; rest != ""; {
		pathEnd := 8 + binary.LittleEndian.Uint32([]byte(rest[:4]))
		end := pathEnd + binary.LittleEndian.Uint32([]byte(rest[4:8]))
		leaves, rest = append(leaves, Field{rest[8:pathEnd], rest[pathEnd:end]}), rest[end:]
	}
	if len(leaves) == 1 && leaves[0].Name == "" {
		return domain.Record{InstanceID: c.id}, &domain.FieldError{
			Field:   "record",
			Problem: "is a single key",
			Fix:     "write one key for each field, such as <id>/display_name",
		}
	}
	slices.SortFunc(leaves, byName)
	return decode(c.id, nest(leaves, 2))
}

// nest turns sorted leaves into dicts, levels deep. No field of a record is
// deeper, so what lies below is kept only as a node that no reader accepts.
func nest(leaves []Field, levels int) loose.Node {
	if levels == 0 {
		return loose.Node{Kind: loose.Other}
	}
	node := loose.Node{Kind: loose.Dict, Items: make([]loose.Node, 0, min(len(leaves), 10))}
	for len(leaves) > 0 {
		name, _, nested := strings.Cut(leaves[0].Name, "/")
		item, n := loose.Node{Kind: loose.Raw, Text: leaves[0].Value}, 1
		if nested {
			parent := leaves[0].Name[:len(name)+1]
			for n = 0; n < len(leaves) && strings.HasPrefix(leaves[n].Name, parent); n++ {
				leaves[n].Name = leaves[n].Name[len(parent):]
			}
			item = nest(leaves[:n], levels-1)
		}
		if unescaped, err := url.PathUnescape(name); err == nil {
			name = unescaped
		}
		node.Items, leaves = append(node.Items, item.Named(name)), leaves[n:]
	}
	return node
}
