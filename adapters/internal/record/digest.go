package record

import "hash/maphash"

var seed = maphash.MakeSeed()

// digest sums the hashes of fields, so that their order does not matter.
type digest uint64

func (d *digest) add(name, value string) {
	*d += digest(maphash.Comparable(seed, Field{name, value}))
}

func (d *digest) addBytes(name, value []byte) {
	*d += digest(maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, name), maphash.Bytes(seed, value)}))
}
