// Package detect measures how soon the built binary knows that a worker is dead,
// beside Consul, and what that costs the coordinator. `make detect` runs it. Hosts
// are network namespaces, so it needs Linux and root.
package detect
