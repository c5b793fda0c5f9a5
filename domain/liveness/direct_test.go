package liveness

import (
	"slices"
	"testing"
	"time"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestDirectTimeoutsStartAfreshAfterAGap(t *testing.T) {
	for name, c := range map[string]struct {
		observe  func(*DirectTimer)
		deadline int
	}{
		"a prompt check":           {func(d *DirectTimer) { d.Checked(true, 0, at(1)) }, 31},
		"a harmless gap":           {func(d *DirectTimer) { d.Checked(true, second(7), at(8)) }, 31},
		"a long gap":               {func(d *DirectTimer) { d.Checked(true, 0, at(9)) }, 40},
		"a failed check":           {func(d *DirectTimer) { d.Checked(false, 0, at(1)) }, 32},
		"heartbeats left unsaved":  {func(d *DirectTimer) { d.Checked(true, second(8), at(1)) }, 32},
		"a slow commit of our own": {func(d *DirectTimer) { d.Committed(true, at(20)); d.Checked(true, 0, at(21)) }, 31},
		"a failed commit":          {func(d *DirectTimer) { d.Committed(false, at(2)) }, 33},
	} {
		timer := NewDirectTimer(30*time.Second, time.Second, start)
		if c.observe(&timer); !timer.Deadline().Equal(at(c.deadline)) {
			t.Errorf("%s: deadline after %v, want %d s", name, timer.Deadline().Sub(start), c.deadline)
		}
	}
}

func TestDirectTimeoutSparesAnInstanceHeardSinceTheCheck(t *testing.T) {
	timer := NewDirectTimer(30*time.Second, time.Second, start)
	stored := domain.Stored{DirectSilence: map[string]time.Duration{"silent": second(32), "at the limit": second(31), "back": 0, "not checked": time.Hour}}
	var got []string
	for _, ending := range timer.Expire([]string{"silent", "at the limit", "back", "not known"}, stored).Ended {
		got = append(got, ending.InstanceID)
	}
	if want := []string{"silent", "not known"}; !slices.Equal(got, want) {
		t.Errorf("ended %q, want %q", got, want)
	}
}
