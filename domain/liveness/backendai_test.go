package liveness

import "testing"

func TestLastSeen(t *testing.T) {
	table := LastSeen{"fresh": second(19), "old": second(20), "from a clock that is ahead": second(-5)}
	for authority, want := range map[string]State{"fresh": Live, "old": Stale, "from a clock that is ahead": Live, "absent": Unknown} {
		if got, unread := table.State(authority), LastSeen(nil).State(authority); got != want || unread != Unknown {
			t.Errorf("%s is %v, and %v without the table; want %v and unknown", authority, got, unread, want)
		}
	}
}
