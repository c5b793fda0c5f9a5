// Package redis announces and lists workers in Redis or Valkey: alone, behind
// Sentinel or as a Cluster. Records have Backend.AI's layout:
//
//	service_discovery.<group>.<id>  a hash with a TTL: one instance
//	rollcall.<group>.marker         a random string, lost when the records are
//	rollcall.<group>.hints.<db>     a channel for announcements and goodbyes
//
// URLs are redis://[user:password@]host:port/db, redis+sentinel://hosts/master/db
// and redis+cluster://hosts. With rediss for redis they use TLS, and take the
// paths of PEM files as the parameters ca, cert and key.
//
// Everything is safe for concurrent use. No constructor connects: while Redis
// is down calls fail, and they succeed again when it is back.
//
// go-redis also writes each failure to connect to its global logger, which this
// package leaves alone. To silence it, call go-redis's logging.Disable in main.
package redis
