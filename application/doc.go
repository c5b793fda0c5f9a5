// Package application holds rollcall's use cases, on the ports alone.
//
// A [Coordinator] discovers workers, takes direct registrations, answers
// queries and follows changes. An [Announcer] keeps one worker announced. Both
// start nothing until Run, outlast the failure of anything that they depend on,
// and are safe for concurrent use.
package application
