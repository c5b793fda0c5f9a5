// Package domain holds rollcall's words (worker, spec, instance, record,
// event) and the rules that turn evidence into a worker's status.
//
// Everything here is a plain value or a pure function: time is an argument and
// nothing does I/O. Functions never modify the slices or maps they are given,
// so a value may be shared between goroutines as long as nobody else does.
package domain
