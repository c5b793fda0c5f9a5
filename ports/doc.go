// Package ports declares what the application needs from the outside world.
//
// The comment on each interface is its contract, and package porttest holds the
// suites that every adapter passes. Unless a comment says otherwise, methods are
// safe for concurrent use, return soon after their context ends, and put no
// credential in an error.
package ports
