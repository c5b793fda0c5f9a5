// Package chaos holds only tests. They break the registries, the database, the
// network and the coordinators under a running fleet, record what happened, and
// then check each guarantee against the record. See docs/operations.md.
package chaos
