package commit

import (
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// SaveListener is told whether the database took an instance.
type SaveListener interface {
	Saved(instanceID string, refusal error)
}

type factKind uint8

const (
	// inBackend is an instance that is live there if seen is set, and else has ended.
	inBackend factKind = iota
	saidGoodbye
	// withdrawn is a goodbye with a reason, which must not replace a plain one.
	withdrawn
	probed
	unprobed
	versioned
)

// subject is what a fact is about. id names an instance, or is a probe's URL.
type subject struct {
	kind        factKind
	backend, id string
}

// fact is one piece of unsaved evidence.
type fact struct {
	subject
	reason   domain.Reason
	lapsed   bool
	seen     *domain.Instance
	listener SaveListener
	probe    *domain.ProbeReport
	version  string
}

// withFacts lets a later fact replace an earlier one on the same subject, which
// bounds what an outage of the database can pile up.
func withFacts(earlier []fact, later ...fact) []fact {
	for _, f := range later {
		earlier = append(slices.DeleteFunc(earlier, func(old fact) bool { return old.subject == f.subject }), f)
	}
	return earlier
}

func intentOf(authority string, facts []fact) (intent domain.Intent) {
	for _, f := range facts {
		switch {
		case f.seen != nil:
			intent.Seen = append(intent.Seen, *f.seen)
		case f.kind == inBackend:
			intent.Ended = append(intent.Ended, domain.Ending{Backend: f.backend, InstanceID: f.id, Reason: f.reason, Lapsed: f.lapsed})
		case f.kind == probed:
			intent.Probes = append(intent.Probes, *f.probe)
		case f.kind == unprobed:
			intent.Unprobed = true
		case f.kind == versioned:
			intent.Version = f.version
		default:
			intent.Goodbyes = append(intent.Goodbyes, domain.Goodbye{Authority: authority, InstanceID: f.id, Reason: f.reason})
		}
	}
	return intent
}
