// Package bench measures the built binary beside Consul, a plain baseline and
// the floor, on real servers and in one run. `make bench` runs it, and
// docs/performance.md gives the method.
package bench
