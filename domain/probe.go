package domain

import (
	"fmt"
	"slices"
)

// Probe is what the leader's probes have shown of one of a worker's addresses.
type Probe struct {
	// URL is as [Spec.APIURL] gives it.
	URL string
	// Trusted means that the address has answered, so its silence means something.
	Trusted bool
	// Problem says why it is not trusted; empty while it is too early to tell.
	Problem string
	// Ended are the instances that do not count, although their heartbeats have not
	// yet timed out. They stay stored, so that the verdict can be cancelled.
	Ended []string
}

// ProbeReport replaces what is stored of one address.
type ProbeReport struct {
	Probe
	// Verdict is [Refused] or [Unresponsive] if the report ends anything, and Seen
	// is then the grounds, as in [Loss].
	Verdict Reason
	Seen    string
	// EndsRow makes the worker LOST even if the row is Backend.AI's.
	EndsRow bool
}

// APIURL is where the worker's own API is reached, as Backend.AI would call it.
func (s Spec) APIURL() string {
	if s.TLSListen || s.TLSAdvertised {
		return "https://" + s.APIAddress()
	}
	return "http://" + s.APIAddress()
}

// CurrentInstances leaves out the instances that a probe has ended.
func (w Worker) CurrentInstances() []Instance {
	if !slices.ContainsFunc(w.Probes, func(p Probe) bool { return len(p.Ended) > 0 }) {
		return w.Instances
	}
	return slices.DeleteFunc(slices.Clone(w.Instances), func(i Instance) bool {
		return slices.ContainsFunc(w.Probes, func(p Probe) bool { return slices.Contains(p.Ended, i.InstanceID) })
	})
}

// probed returns the worker with the intent's reports, and the last verdict that had
// an effect. overruled means that Backend.AI has heard from the worker since it was lost.
func (w Worker) probed(intent Intent, overruled bool) (next Worker, verdict cause) {
	if intent.Unprobed {
		w.Probes = nil
	}
	w.Probes = slices.Clone(w.Probes)
	for i, p := range w.Probes {
		if w.Probes[i].Ended = without(p.Ended, []string{intent.Restarted}); overruled {
			w.Probes[i].Ended = nil
		}
	}
	for _, report := range intent.Probes {
		counted := len(w.CurrentInstances())
		if i := slices.IndexFunc(w.Probes, func(p Probe) bool { return p.URL == report.URL }); i >= 0 {
			w.Probes[i] = report.Probe
		} else {
			w.Probes = append(w.Probes, report.Probe)
		}
		if len(w.CurrentInstances()) < counted || report.EndsRow && report.URL == w.Spec.APIURL() {
			verdict = cause{reason: report.Verdict, seen: report.Seen, outranksBackendAI: true}
		}
	}
	return w, verdict
}

// currentProbes drops what concerns addresses and instances that the worker no longer has.
func (w Worker) currentProbes() (probes []Probe) {
	for _, p := range w.Probes {
		inUse, ended := w.Spec.APIURL() == p.URL, []string(nil)
		for _, instance := range w.Instances {
			if instance.Spec.APIURL() != p.URL {
				continue
			}
			if inUse = true; slices.Contains(p.Ended, instance.InstanceID) && !slices.Contains(ended, instance.InstanceID) {
				ended = append(ended, instance.InstanceID)
			}
		}
		if p.Ended = ended; inUse {
			probes = append(probes, p)
		}
	}
	return probes
}

// Equal reports whether the two say the same.
func (p Probe) Equal(other Probe) bool {
	return p.URL == other.URL && p.Trusted == other.Trusted && p.Problem == other.Problem && slices.Equal(p.Ended, other.Ended)
}

func (p Probe) warning() Warning {
	return Warning{Unreachable, fmt.Sprintf(
		"The leader's probe fails: %s. Until it is answered, only a heartbeat timeout can make this worker LOST.", p.Problem,
	), []string{p.URL}}
}
