package domain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/appproxy-discovery/rollcall/domain"
)

func TestAvailabilityOverTenHours(t *testing.T) {
	hour := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Hour) }
	at := func(n int, from, to domain.Status) domain.Event { return domain.Event{At: hour(n), From: from, To: to} }
	const alive, lost = domain.Alive, domain.Lost
	tests := map[string]struct {
		status         domain.Status
		events         []domain.Event
		from           int
		uptime         float64
		flaps, periods int
	}{
		"steady":             {alive, nil, 0, 1, 0, 1},
		"lost throughout":    {lost, nil, 0, 0, 0, 1},
		"one outage":         {alive, []domain.Event{at(2, alive, lost), at(3, lost, alive)}, 0, 0.9, 1, 3},
		"younger than asked": {lost, []domain.Event{at(6, "", alive), at(9, alive, lost)}, 6, 0.75, 1, 2},
		"born just now":      {alive, []domain.Event{at(10, "", alive)}, 10, 1, 0, 1},
		"skewed clocks":      {alive, []domain.Event{at(5, alive, lost), at(4, lost, alive), at(12, alive, lost)}, 0, 1, 2, 4},
	}
	for name, test := range tests {
		got := domain.AvailabilityOf(domain.Worker{Status: test.status}, test.events, noon, hour(10))
		if !got.From.Equal(hour(test.from)) || got.Uptime != test.uptime || got.Flaps != test.flaps || len(got.Periods) != test.periods {
			t.Errorf("%s: got %+v, want %+v", name, got, test)
		}
	}
}

func TestPartOfAWindowEqualsTheShorterWindow(t *testing.T) {
	minute := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }
	statuses := []domain.Status{domain.Alive, domain.Lost, domain.Terminated}
	rapid.Check(t, func(t *rapid.T) {
		worker := domain.Worker{Status: rapid.SampledFrom([]domain.Status{"", domain.Alive, domain.Lost}).Draw(t, "first status")}
		var events []domain.Event
		for _, n := range slices.Sorted(slices.Values(rapid.SliceOfN(rapid.IntRange(0, 20), 1, 8).Draw(t, "minutes"))) {
			to := rapid.SampledFrom(statuses).Draw(t, "status")
			events, worker.Status = append(events, domain.Event{At: minute(n), From: worker.Status, To: to, Reason: domain.Mirrored}), to
		}
		whole, from := domain.AvailabilityOf(worker, events, noon, minute(20)), minute(rapid.IntRange(0, 19).Draw(t, "from"))
		want := domain.AvailabilityOf(worker, slices.DeleteFunc(events, func(e domain.Event) bool { return e.At.Before(from) }), from, minute(20))
		part := whole.SummarySince(from)
		got := domain.Availability{From: part.From, To: part.To, Uptime: part.Uptime, Flaps: part.Flaps, Periods: whole.PeriodsSince(part.From)}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
