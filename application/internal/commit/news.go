package commit

import (
	"slices"

	"github.com/appproxy-discovery/rollcall/domain"
)

// Witness is told whether the database took an instance that it reported.
type Witness interface {
	Saved(instanceID string, refusal error)
}

// news is one unsaved fact about one instance. With seen set, it is live; with
// a backend, it has ended there; otherwise it has said goodbye.
type news struct {
	backend    string
	instanceID string
	reason     domain.Reason
	seen       *domain.Instance
	witness    Witness
}

// withNews lets later news of an instance replace earlier news from the same
// backend, which bounds what an outage of the database can pile up.
func withNews(earlier []news, later ...news) []news {
	for _, n := range later {
		earlier = append(slices.DeleteFunc(earlier, func(old news) bool {
			return old.instanceID == n.instanceID && old.backend == n.backend
		}), n)
	}
	return earlier
}

func evidenceOf(authority string, items []news) domain.Evidence {
	var evidence domain.Evidence
	for _, n := range items {
		switch {
		case n.seen != nil:
			evidence.Seen = append(evidence.Seen, *n.seen)
		case n.backend != "":
			evidence.Ended = append(evidence.Ended, domain.Ending{Backend: n.backend, InstanceID: n.instanceID, Reason: n.reason})
		default:
			evidence.Goodbyes = append(evidence.Goodbyes, domain.Goodbye{Authority: authority, InstanceID: n.instanceID})
		}
	}
	return evidence
}
