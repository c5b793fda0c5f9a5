package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/appproxy-discovery/rollcall/adapters/internal/loose"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// EncodeHash returns the fields of a record in Redis, with a heartbeat at now.
func EncodeHash(r domain.Record, group string, now time.Time) ([]Field, error) {
	root, err := metadata(r, group, now)
	if err != nil {
		return nil, err
	}
	fields := make([]Field, len(root.Items))
	for i, item := range root.Items {
		fields[i] = Field{item.Name, loose.JSON.Print(item)}
	}
	return fields, checkSize(fields)
}

// Hash is the names and values of a Redis hash, in turn.
type Hash []string

// RawRecord returns the undecoded record, which refers to h.
func (h Hash) RawRecord(id string) ports.RawRecord {
	raw := ports.RawRecord{InstanceID: id, Content: &hashContent{id, h}}
	var sum digest
	size := 0
	for i := 0; i+1 < len(h); i += 2 {
		name, content := h[i], h[i+1]
		if size += len(name) + len(content); size > domain.MaxRecordBytes {
			return h.Oversized(id)
		}
		if name == "health_status" {
			health := fieldValue(content)
			raw.HeartbeatAt = timeIn(health, "last_heartbeat")
			content = health.Get("registration_time").Text
		}
		if name == keepaliveField {
			raw.Keepalive = claimOf(fieldValue(content).Text)
		}
		sum.add(name, content)
	}
	raw.Digest = uint64(sum)
	return raw
}

// Oversized rejects a record that is too large, of which h may be only a part.
func (h Hash) Oversized(id string) ports.RawRecord {
	return rejected(id, h.text("display_name"), errTooLarge())
}

// Group is the service group that the record itself names.
func (h Hash) Group() string { return h.text("service_group") }

func (h Hash) text(name string) string {
	for i := 0; i+1 < len(h); i += 2 {
		if h[i] == name && len(h[i+1]) <= domain.MaxRecordBytes {
			return fieldValue(h[i+1]).Text
		}
	}
	return ""
}

// Ambiguous rejects a record whose id has a dot, and which does not name the group.
func (h Hash) Ambiguous(id, group string) ports.RawRecord {
	return rejected(id, h.text("display_name"), &domain.FieldError{
		Field:   "service_group",
		Problem: "is not ours, and the id has a dot, so the key may be that of another group",
		Fix:     fmt.Sprintf("set it to %q, or use an id without a dot", group),
	})
}

// NotAHash rejects a Redis key of another type.
func NotAHash(id string) ports.RawRecord {
	return rejected(id, "", &domain.FieldError{Field: "record", Problem: "is not a hash", Fix: "delete the key, and write it with HSET"})
}

type hashContent struct {
	id   string
	hash Hash
}

func (c *hashContent) Decode() (domain.Record, error) {
	root := loose.Node{Kind: loose.Dict, Items: make([]loose.Node, 0, len(c.hash)/2)}
	for i := 0; i+1 < len(c.hash); i += 2 {
		root.Items = append(root.Items, fieldValue(c.hash[i+1]).Named(c.hash[i]))
	}
	return decode(c.id, root)
}

// fieldValue leaves what is not JSON as it is: a string that lacks its quotes,
// or a fault that is reported if the field matters.
func fieldValue(source string) loose.Node {
	v, err := loose.Parse(source)
	if err != nil {
		return loose.Node{Kind: loose.Raw, Text: source}
	}
	return v
}

// rejection is the content of a record that is refused without being decoded.
type rejection struct {
	record domain.Record
	err    error
}

func (r *rejection) Decode() (domain.Record, error) { return r.record, r.err }

func rejected(id, authority string, err error) ports.RawRecord {
	if domain.ValidateAuthority(authority) != nil {
		authority = ""
	}
	var sum digest
	sum.add(authority, err.Error())
	record := domain.Record{InstanceID: id, Authority: strings.Clone(authority)}
	return ports.RawRecord{InstanceID: id, Digest: uint64(sum), Content: &rejection{record, err}}
}
