package chaos

import (
	"slices"
	"testing"
	"time"
)

// soundRecord has two workers, of which b dies at second 10 and is LOST at 25.
func soundRecord() record {
	second := func(n int64) time.Time { return time.Unix(n, 0) }
	a, b, lostB := event{1, "a", row{"1", alive}}, event{2, "b", row{"2", alive}}, event{3, "b", row{"2", lost}}
	return record{
		diedAt:   map[string]time.Time{"a": {}, "b": second(10)},
		before:   map[string]row{"a": a.row, "b": b.row},
		after:    map[string]row{"a": a.row, "b": lostB.row},
		log:      []entry{{event: a, at: second(1)}, {event: b, at: second(2)}, {event: lostB, previous: alive, at: second(25)}},
		streams:  []stream{{"early", 0, []event{a, b, lostB}}, {"late", 2, []event{lostB}}},
		symptoms: []symptom{{"a hold", true}},
		endedAt:  second(20), lossLimit: 16 * time.Second, takeover: time.Second, takeoverLimit: 5 * time.Second,
	}
}

func TestSoundRecordPasses(t *testing.T) {
	for name, check := range guarantees {
		if breaches := check(soundRecord()); breaches != nil {
			t.Errorf("%s: %v", name, breaches)
		}
	}
	if got := soundRecord().convergence(); got != 5*time.Second {
		t.Errorf("convergence = %v, want 5s", got)
	}
}

func TestFalseAliveAddsUpEverySpellAfterADeath(t *testing.T) {
	r := soundRecord()
	r.log = append(r.log,
		entry{event: r.log[1].event, previous: lost, at: time.Unix(30, 0)},
		entry{event: r.log[2].event, previous: alive, at: time.Unix(32, 0)})
	if got, want := r.falseAlives(), []falseAlive{{"b", 17 * time.Second}}; !slices.Equal(got, want) {
		t.Errorf("falseAlives = %v, want %v", got, want)
	}
}

func TestDoctoredRecordsFail(t *testing.T) {
	doctorings := map[string][]func(*record){
		"false LOST": {
			func(r *record) { r.diedAt["b"] = time.Time{} },
			func(r *record) { r.diedAt["b"] = time.Unix(26, 0) },
		},
		"missed": {
			func(r *record) { r.streams[0].events = slices.Delete(r.streams[0].events, 1, 2) },
			func(r *record) { r.streams[1].events = nil },
		},
		"repeated": {
			func(r *record) { r.streams[0].events = append(r.streams[0].events, r.log[2].event) },
			func(r *record) { slices.Reverse(r.streams[0].events) },
			func(r *record) { r.streams[1].events = r.streams[0].events[1:] },
		},
		"garbled": {func(r *record) { r.streams[1].events[0].status = alive }},
		"broken log": {
			func(r *record) { r.log[2].seq++ },
			func(r *record) { r.log = append(r.log, r.log[2]); r.log[3].seq++ },
		},
		"replay": {
			func(r *record) { r.log = r.log[:2] },
			func(r *record) { r.after["c"] = row{"3", alive} },
		},
		"changed id": {func(r *record) { r.after["a"] = row{"9", alive} }},
		"wrong status": {
			func(r *record) { r.after["b"] = r.before["b"] },
			func(r *record) { r.diedAt["c"] = time.Time{} },
		},
		"late LOST":     {func(r *record) { r.log[2].at = time.Unix(37, 0) }},
		"unnamed fault": {func(r *record) { r.symptoms[0].shown = false }},
		"late takeover": {func(r *record) { r.takeover = 6 * time.Second }},
	}
	for name, check := range guarantees {
		if len(doctorings[name]) == 0 {
			t.Errorf("nothing shows that %q can fail", name)
		}
		for i, doctor := range doctorings[name] {
			r := soundRecord()
			if doctor(&r); check(r) == nil {
				t.Errorf("%q passes doctored record %d", name, i)
			}
		}
	}
}
