package commit

import (
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// SaveListener is told whether the database took an instance.
type SaveListener interface {
	Saved(instanceID string, refusal error)
}

// fact is one piece of unsaved evidence about one instance. With seen set, it is
// live; with a backend, it has ended there; otherwise it has said goodbye.
type fact struct {
	backend    string
	instanceID string
	reason     domain.Reason
	seen       *domain.Instance
	listener   SaveListener
}

// withFacts lets a later fact about an instance replace an earlier one from the
// same backend, which bounds what an outage of the database can pile up.
func withFacts(earlier []fact, later ...fact) []fact {
	for _, f := range later {
		earlier = append(slices.DeleteFunc(earlier, func(old fact) bool {
			return old.instanceID == f.instanceID && old.backend == f.backend
		}), f)
	}
	return earlier
}

func evidenceOf(authority string, facts []fact) domain.Evidence {
	var evidence domain.Evidence
	for _, f := range facts {
		switch {
		case f.seen != nil:
			evidence.Seen = append(evidence.Seen, *f.seen)
		case f.backend != "":
			evidence.Ended = append(evidence.Ended, domain.Ending{Backend: f.backend, InstanceID: f.instanceID, Reason: f.reason})
		default:
			evidence.Goodbyes = append(evidence.Goodbyes, domain.Goodbye{Authority: authority, InstanceID: f.instanceID})
		}
	}
	return evidence
}
