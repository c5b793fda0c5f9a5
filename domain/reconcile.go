package domain

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Intent is everything that can happen to a worker in one transaction. The zero
// value only repairs, or mirrors, a row that somebody else has changed.
type Intent struct {
	Evidence
	// Restarted names an instance, known only by its address, that registered
	// anew: it is a new process under the old name.
	Restarted string
	// Cordon sets or replaces the cordon, and Uncordon lifts it.
	Cordon   *Cordon
	Uncordon bool
	// Retire makes the worker TERMINATED.
	Retire bool
	// Archive hides the worker, unless it is ALIVE.
	Archive bool
	// Actor is who asks for any of those four, or forced the refresh that brought the evidence.
	Actor string
	// Version is the proxy's own, from its bare record.
	Version string
	// Probes are the leader's news of the worker's addresses. Unprobed drops all
	// earlier ones, since nobody would cancel their verdicts.
	Probes   []ProbeReport
	Unprobed bool
}

// Setting is what [Reconcile] needs to know of the world.
type Setting struct {
	Now time.Time
	// NewID gives the id of a worker that has none.
	NewID func() uuid.UUID
	// Shared means that Backend.AI's coordinator writes the table too. A row is
	// then ours only while we hold live evidence for it.
	Shared bool
	// BackendAIVouches means that this worker heartbeats to Backend.AI's
	// coordinator, so the end of our evidence is not the end of the worker.
	BackendAIVouches bool
}

// Reconcile decides what becomes of one worker. It is the only place where a
// status is decided.
func Reconcile(stored Stored, intent Intent, setting Setting) Outcome {
	before, now := stored.Worker, setting.Now
	w, arrival, departure := before.forgetting(intent.Restarted).applied(intent.Evidence, now)
	if before.ID == uuid.Nil {
		if len(w.Instances) == 0 {
			return Outcome{Worker: before}
		}
		w.ID, w.CreatedAt = setting.NewID(), now
	}
	var cordon Event
	w.Cordon, cordon = nextCordon(before.Cordon, intent, now)
	if intent.Retire {
		w.RetiredIDs = withIDsOf(w.RetiredIDs, w.Instances)
	}

	overruled := setting.Shared && before.Status == Lost && stored.Row != nil && stored.Row.Status == Alive
	w, verdict := w.probed(intent, overruled)
	if verdict.reason != "" && departure.reason != Unregistered {
		departure = verdict
	}
	departure.outranksBackendAI = departure.outranksBackendAI || verdict.outranksBackendAI

	w, why := judged(w, stored, arrival, departure, setting)
	if intent.Retire {
		w.Status, why = Terminated, cause{reason: Retired}
	}
	if w.Status != before.Status {
		w.StatusReason, w.StatusChangedAt = why.reason, now
	}
	w.Probes = w.currentProbes()
	w = w.accounted(stored, intent.Goodbyes, why, setting).described(before, intent.Version)
	w.FormerDomain = before.FormerDomain.after(before.Spec, w.Spec, now)
	rowDeleted := stored.Row == nil && len(w.Instances) == 0
	w.Archived = w.Status != Alive && (w.Archived || intent.Archive || rowDeleted)
	// A row of somebody else's is brought back only by them.
	if w.Mirrored && before.Mirrored && stored.Row == nil {
		return saved(Outcome{Worker: w}, before, intent, why, cordon, now)
	}

	outcome := Outcome{Worker: w, Row: wantedRow(w, stored.Row)}
	if stored.Row == nil {
		outcome.WriteRow, outcome.Worker.UpdatedAt = true, now
	} else if columns := stored.Row.Diff(*outcome.Row); len(columns) > 0 {
		outcome.WriteRow = true
		// Backend.AI's own timeout writes nothing but the status either.
		if onlyStatus := w.Mirrored && departure.outranksBackendAI && len(columns) == 1; !onlyStatus {
			outcome.Worker.UpdatedAt = now
		}
	}
	return saved(outcome, before, intent, why, cordon, now)
}

// forgetting drops what is known of the process that had this address before.
func (w Worker) forgetting(instanceID string) Worker {
	if !namedByAddress(instanceID) {
		return w
	}
	w.RetiredIDs = without(w.RetiredIDs, []string{instanceID})
	w.Instances = slices.DeleteFunc(slices.Clone(w.Instances), func(i Instance) bool { return i.InstanceID == instanceID })
	return w
}

// nextCordon also returns the event, which has no note if nothing changes.
func nextCordon(current *Cordon, intent Intent, now time.Time) (next *Cordon, event Event) {
	event = Event{Kind: CordonEvent, Actor: intent.Actor}
	switch next = intent.Cordon; {
	case next != nil:
		if current != nil && current.Reason == next.Reason && current.ExpiresAt.Equal(next.ExpiresAt) && current.Actor == next.Actor {
			return current, event
		}
		if event.Note = "cordoned"; next.Reason != "" {
			event.Note += ": " + next.Reason
		}
	case current == nil:
	case intent.Uncordon:
		event.Note = "cordon lifted"
	case !current.ExpiresAt.IsZero() && !now.Before(current.ExpiresAt):
		event.Note, event.Actor = "cordon expired", ""
	default:
		next = current
	}
	return next, event
}

func withIDsOf(ids []string, instances []Instance) []string {
	ids = slices.Clone(ids)
	for _, instance := range instances {
		if !slices.Contains(ids, instance.InstanceID) {
			ids = append(ids, instance.InstanceID)
		}
	}
	return ids
}

// judged gives the worker the status, spec and owner that its instances call for.
func judged(w Worker, stored Stored, arrival, departure cause, setting Setting) (Worker, cause) {
	before := stored.Worker
	live := w.CurrentInstances()
	if len(w.RetiredIDs) > 0 {
		live = slices.DeleteFunc(slices.Clone(live), func(i Instance) bool { return slices.Contains(w.RetiredIDs, i.InstanceID) })
	}
	if len(live) > 0 {
		w = vouchedFor(w, live, stored.Row)
		arrival.reason = arrivalReason(before.Status, arrival.source)
		arrival.source = cmp.Or(arrival.source, departure.source)
		return w, arrival
	}

	neverOurs := before.Status == "" || before.Mirrored
	if neverOurs || setting.Shared && setting.BackendAIVouches && len(w.Instances) == 0 {
		if w = mirroring(w, stored); !departure.outranksBackendAI || w.Status != Alive {
			return w, cause{reason: Mirrored}
		}
		w.Status = Lost
		return w, departure
	}
	w.Nodes = 0
	endedByProbe := len(w.CurrentInstances()) < len(w.Instances) && len(w.RetiredIDs) == 0
	if setting.Shared && stored.Row != nil && endedByProbe && (w.Status == Lost || setting.BackendAIVouches) {
		w.Nodes = stored.Row.Nodes // the worker's DELETE may yet take one
	}
	w.Mirrored = setting.Shared && len(w.Instances) == 0
	if w.Status == Alive {
		w.Status = Lost
	}
	return w, departure
}

func vouchedFor(w Worker, live []Instance, row *Row) Worker {
	marker := w.Spec.TraefikMarkerPath
	if row != nil {
		marker = row.Spec.TraefikMarkerPath
	}
	w.Status, w.Mirrored = Alive, false
	w.Spec = live[len(live)-1].Spec
	w.Spec.TraefikMarkerPath = cmp.Or(w.Spec.TraefikMarkerPath, marker)
	if len(live) == len(w.Instances) {
		w.RetiredIDs = nil
	}

	w.Nodes, w.Sources = 0, nil
	for _, instance := range live {
		if !slices.Contains(w.Sources, instance.Source) {
			w.Nodes, w.Sources = max(w.Nodes, countIn(instance.Source, live)), append(w.Sources, instance.Source)
		}
	}
	slices.SortFunc(w.Sources, compareSources)
	return w
}

// countIn counts an instance once even if two backends of the source hold it.
// Such copies are adjacent.
func countIn(source Source, instances []Instance) (count int) {
	last := ""
	for _, instance := range instances {
		if instance.Source == source && instance.InstanceID != last {
			count, last = count+1, instance.InstanceID
		}
	}
	return count
}

func arrivalReason(previous Status, source Source) Reason {
	switch {
	case previous != "":
		return Recovered
	case source == SourceDirect:
		return Registered
	default:
		return Discovered
	}
}

// mirroring takes the row's word for everything but what our own cordon hides.
func mirroring(w Worker, stored Stored) Worker {
	w.Mirrored = true
	if stored.Row == nil {
		w.Nodes = 0
		if w.Status == Alive {
			w.Status = Lost
		}
		return w
	}
	traffics := w.Spec.AcceptedTraffics
	w.Spec, w.Nodes = stored.Row.Spec, stored.Row.Nodes
	if stored.Worker.Cordon != nil && len(w.Spec.AcceptedTraffics) == 0 {
		w.Spec.AcceptedTraffics = traffics
	}
	w.Status = stored.Row.Status
	if w.Status != Alive && w.Status != Terminated {
		w.Status = Lost
	}
	if w.Status == Alive {
		w.Sources = nil
	}
	return w
}

func wantedRow(w Worker, current *Row) *Row {
	row := Row{Status: w.Status, Nodes: w.Nodes, AvailableSlots: w.Spec.AvailableSlots(), Spec: w.Spec}
	if len(w.OtherFilters) > 0 {
		row.Spec.AppFilters = without(w.Spec.AppFilters, w.OtherFilters)
	}
	if w.Cordon != nil {
		row.Spec.AcceptedTraffics = nil
	}
	if w.Mirrored && current != nil {
		row.AvailableSlots = current.AvailableSlots
		if w.Status == Lost && current.Status != Alive {
			row.Status = current.Status // text that we do not know is not ours to mend
		}
	}
	return &row
}
