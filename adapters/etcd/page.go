package etcd

import (
	"errors"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// rawReplies is a gRPC codec that copies a reply into a *[]byte.
type rawReplies struct {
	encoding.CodecV2
}

func (rawReplies) Unmarshal(data mem.BufferSlice, v any) error {
	reply := v.(*[]byte)
	*reply = slices.Grow((*reply)[:0], data.Len())[:data.Len()]
	data.CopyTo(*reply)
	return nil
}

// Field numbers of RangeResponse, ResponseHeader and KeyValue in etcd's API.
const (
	rangeHeader, rangeKVs, rangeMore = 1, 2, 3
	headerRevision                   = 3
	kvKey, kvValue, kvLease          = 1, 5, 6
)

type page struct {
	revision int64
	lastKey  []byte
	more     bool
}

func readPage(reply []byte, visit func(entry)) (p page, err error) {
	var malformed bool
	for f := (fields{rest: reply, malformed: &malformed}); f.next(); {
		inner := fields{rest: f.bytes, malformed: &malformed}
		switch f.number {
		case rangeHeader:
			for inner.next() {
				if inner.number == headerRevision {
					p.revision = int64(inner.varint)
				}
			}
		case rangeKVs:
			if e := readEntry(inner); !malformed {
				p.lastKey = e.key
				visit(e)
			}
		case rangeMore:
			p.more = f.varint != 0
		}
	}
	if malformed || p.revision == 0 {
		return page{}, errors.New("etcd's reply is malformed")
	}
	return p, nil
}

func readEntry(f fields) (e entry) {
	for f.next() {
		switch f.number {
		case kvKey:
			e.key = f.bytes
		case kvValue:
			e.value = f.bytes
		case kvLease:
			e.leased = f.varint != 0
		}
	}
	return e
}

// fields steps through a protobuf message.
type fields struct {
	rest      []byte
	malformed *bool

	number protowire.Number
	varint uint64
	bytes  []byte
}

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	number, kind, n := protowire.ConsumeTag(f.rest)
	if n > 0 {
		f.number, f.rest, f.bytes = number, f.rest[n:], nil
		switch kind {
		case protowire.VarintType:
			f.varint, n = protowire.ConsumeVarint(f.rest)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if n < 0 {
		*f.malformed = true
		return false
	}
	f.rest = f.rest[n:]
	return true
}
