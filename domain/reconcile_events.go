package domain

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// ArchiveNote starts the note of the [InstancesEvent] which tells that a worker was archived.
// It has no kind of its own, which the clients of earlier releases would not know.
const ArchiveNote = "archived"

// saved adds the events that tell the outcome from before, and asks for a save
// if anything differs.
func saved(o Outcome, before Worker, intent Intent, why cause, cordon Event, now time.Time) Outcome {
	w := o.Worker
	add := func(e Event) {
		e.WorkerID, e.Authority, e.To, e.At, e.LostUnexpectedly = w.ID, w.Authority, w.Status, now, w.LostUnexpectedly()
		if e.Kind != StatusEvent {
			e.From = w.Status
		}
		o.Events = append(o.Events, e)
	}
	sameInstances := slices.EqualFunc(before.Instances, w.Instances, Instance.saysTheSame)
	switch {
	case w.Status != before.Status:
		event := Event{Kind: StatusEvent, From: before.Status, Reason: why.reason, Source: why.source}
		if w.hasLoss() {
			event.Note = w.Loss.Seen
		}
		if w.Status != Alive {
			event.Actor = intent.Actor
		}
		add(event)
	case before.LostUnexpectedly() && !w.LostUnexpectedly():
		add(Event{Kind: InstancesEvent, Source: why.source, Note: ExcuseNote + w.Loss.Excuse})
	case !sameInstances || w.Nodes != before.Nodes:
		add(Event{Kind: InstancesEvent, Source: why.source, Note: instancesNote(w)})
	case intent.Version != "" && w.Version != before.Version:
		add(Event{Kind: InstancesEvent, Note: "its version is " + w.Version})
	}
	if before.Status != "" {
		if fields := before.Spec.Diff(w.Spec); len(fields) > 0 {
			add(Event{Kind: SpecEvent, Source: why.source, Fields: fields})
		}
	}
	if cordon.Note != "" {
		add(cordon)
	}
	switch {
	case !w.Archived || before.Archived:
	case intent.Archive:
		add(Event{Kind: InstancesEvent, Note: ArchiveNote, Actor: intent.Actor})
	default:
		add(Event{Kind: InstancesEvent, Note: ArchiveNote + ": its row was deleted"})
	}
	o.Save = o.WriteRow || len(o.Events) > 0 || w.Mirrored != before.Mirrored ||
		!slices.Equal(w.RetiredIDs, before.RetiredIDs) || !slices.Equal(w.DepartedIDs, before.DepartedIDs) ||
		w.Loss.Excuse != before.Loss.Excuse || !slices.EqualFunc(w.Probes, before.Probes, Probe.Equal)
	if !o.Save && (w.Version != before.Version || !maps.Equal(w.Labels, before.Labels)) {
		// Only these are filled in: a new leader's first sight of a known record is no heartbeat.
		before.Version, before.Labels = w.Version, w.Labels
		o.Worker, o.Save = before, true
	}
	return o
}

func instancesNote(w Worker) string {
	switch {
	case w.Mirrored:
		return fmt.Sprintf("nodes is now %d", w.Nodes)
	case w.Status == Terminated:
		return "a retired instance changed"
	case w.Status == Lost:
		return "an instance that no longer counts changed or went"
	}
	return fmt.Sprintf("now %s in %s", liveInstances(w.Nodes), sourceList(w.Sources))
}
