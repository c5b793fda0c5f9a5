// Package memory holds a database and a registry that live in one process, for
// tests of the application layer and of programs built on it.
//
// They pass the same contract suites as the real adapters, use no goroutine or
// socket of their own, and so run on the fake clock of testing/synctest. All
// methods are safe for concurrent use.
package memory
