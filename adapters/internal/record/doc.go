// Package record is the codec of Backend.AI's ServiceMetadata, in both of its
// forms: a Redis hash whose values are JSON, and a tree of etcd keys whose values
// are what Python's str() prints.
//
// It writes exactly what Backend.AI writes, and reads anything unambiguous. Making
// a raw record costs one pass over the bytes; decoding waits until it is asked for.
// Nothing here does I/O or knows a client, so any adapter can use it: [Hash] for
// flat fields of JSON, and [Tree] for one key for each field.
package record
