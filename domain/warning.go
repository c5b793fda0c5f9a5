package domain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// WarningCode is the stable name of a kind of warning.
type WarningCode string

// The kinds of warning.
const (
	// PortOverlap is two ALIVE workers on one host whose port ranges share a port.
	PortOverlap WarningCode = "PORT_OVERLAP"
	// SpecDisagreement is instances of one worker that announce different specs.
	SpecDisagreement WarningCode = "SPEC_DISAGREEMENT"
	// Unreachable is an ALIVE worker whose probe fails, so that its death would be noticed late.
	Unreachable WarningCode = "UNREACHABLE"
	// Flapping is a worker that keeps coming and going; see [Worker.Flapping].
	Flapping WarningCode = "FLAPPING"
	// StrandedApps is a worker with open apps at a port or domain that it no longer serves.
	StrandedApps WarningCode = "STRANDED_APPS"
)

// Warning is something about a worker that an operator should look at.
type Warning struct {
	Code    WarningCode
	Message string
	// Subjects are the other workers' authorities, the spec's fields, or an address.
	Subjects []string
}

// Warnings lists what is amiss, given the workers whose ports overlap this one's.
func (w Worker) Warnings(overlapping []string) []Warning {
	var warnings []Warning
	if len(overlapping) > 0 {
		warnings = append(warnings, Warning{PortOverlap, fmt.Sprintf(
			"Ports %d-%d on %s overlap those of %s. Give each worker a range of its own.",
			w.Spec.PortRange.Start, w.Spec.PortRange.End, w.Spec.Hostname, strings.Join(overlapping, ", "),
		), overlapping})
	}
	if fields := w.Disagreements(); len(fields) > 0 {
		warnings = append(warnings, Warning{SpecDisagreement, fmt.Sprintf(
			"Its instances disagree on %s. The newest instance's spec is in use.", strings.Join(fields, ", "),
		), fields})
	}
	for _, probe := range w.Probes {
		if probe.Problem != "" && w.Status == Alive {
			warnings = append(warnings, probe.warning())
		}
	}
	if w.Status == Alive && w.Loss.Withdrawn && w.Loss.Excuse == "" && w.Mirrored {
		warnings = append(warnings, Warning{Code: Unreachable, Message: fmt.Sprintf(
			"At %s, %s. It is ALIVE because Backend.AI's coordinator has heard from it since. Check the announcer's --health-url.",
			clock(w.Loss.At), w.Loss.Seen,
		)})
	}
	return warnings
}

// Explain says in a sentence why the worker has its status. A held worker is
// one that [Report.Held] lists.
func (w Worker) Explain(held bool) string {
	switch {
	case w.Status == Terminated:
		return "An operator retired it. Only a newly started instance brings it back."
	case w.hasLoss():
		return w.Loss.explain()
	case w.Status == Alive && held && (w.Mirrored || !slices.Contains(w.Sources, SourceDirect) || len(w.Probes) > 0):
		return "It is missing or silent, but so is most of the fleet, or the registry is in doubt. It stays ALIVE until the hold ends."
	case w.Mirrored && (w.StatusReason == Mirrored || w.Status == Alive):
		return "Backend.AI's coordinator, or whoever else owns the row, set this status; rollcall only reports it."
	case w.Status == Alive:
		return fmt.Sprintf("It has %s in %s.", liveInstances(w.Nodes), sourceList(w.Sources))
	case w.StatusReason == Unregistered:
		return "Its last instance said goodbye: it was stopped, or its health check failed."
	case w.StatusReason == HeartbeatExpired:
		return fmt.Sprintf("Its heartbeats in %s stopped: it crashed, hangs or is cut off.", sourceList(w.Sources))
	default:
		return fmt.Sprintf("Its record in %s expired or was deleted without a goodbye: it crashed, hangs or is cut off.", sourceList(w.Sources))
	}
}

func liveInstances(count int) string {
	if count == 1 {
		return "a live instance"
	}
	return fmt.Sprintf("%d live instances", count)
}

func sourceList(list []Source) string {
	words := map[Source]string{SourceRedis: "Redis", SourceEtcd: "etcd", SourceDirect: "direct registration"}
	names := make([]string, len(list))
	for i, source := range list {
		names[i] = cmp.Or(words[source], string(source))
	}
	return strings.Join(names, " and ")
}
