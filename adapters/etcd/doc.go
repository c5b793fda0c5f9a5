// Package etcd announces and lists workers in etcd 3.4 or later. Records have
// Backend.AI's layout. Under /sorna/<namespace>/:
//
//	ai/backend/service_discovery/<group>/<id>/<field>  one leaf of an instance's record
//	rollcall/<group>/goodbye/<id>                      the authority of an instance that has stopped
//	rollcall/<group>/marker                            a random string, lost when the records are
//
// URLs are etcd://[user:password@]host:port[,host:port…]/namespace. With etcds
// they use TLS, and take the paths of PEM files as the parameters ca, cert and key.
//
// Everything is safe for concurrent use. No constructor connects: while etcd is
// down calls fail, and they succeed again when it is back.
package etcd
