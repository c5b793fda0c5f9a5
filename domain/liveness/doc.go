// Package liveness decides whether an instance has ended. [domain.Reconcile]
// then decides what becomes of its worker.
//
// Each type is a state machine whose methods are its observations. They take the
// time as an argument, do no I/O, and return what the caller must carry out. No
// value is safe for concurrent use.
//
//	instance.go   [Instance]: one record in one registry
//	hold.go       [Trust]: why missing instances are held, and when they are let go
//	keepalive.go  [Keepalive]: records that claim one
//	probe.go      [Target]: an address that the leader probes
//	silence.go    [Silence]: when most of the fleet falls silent together
//	direct.go     [DirectTimer]: instances that heartbeat to a coordinator
//	backendai.go  [LastSeen]: workers that heartbeat to Backend.AI's coordinator
//
// docs/architecture.md has the state diagram.
package liveness
