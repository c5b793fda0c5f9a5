// Package porttest holds one contract suite for each port. Every adapter runs
// the suite of the port that it implements, and so can one of your own.
package porttest
