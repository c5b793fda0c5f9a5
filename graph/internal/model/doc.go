// Package model holds the Go types of the schema, and how its scalars and enums
// are written. The zero value of a time or an enum is null.
package model
