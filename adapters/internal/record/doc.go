// Package record is the codec of Backend.AI's ServiceMetadata, in both of its
// forms: a Redis hash whose values are JSON, and a tree of etcd keys whose values
// are what Python's str() prints.
//
// It writes exactly what Backend.AI writes, and reads anything unambiguous. A
// sighting costs one pass over the bytes; decoding waits until it is asked for.
// Nothing here does I/O.
package record
