package bridge

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/adaptertest"
	"github.com/appproxy-discovery/rollcall/domain"
)

func TestAWorkersCallsBecomeItsAnnouncement(t *testing.T) {
	c := oldCircuit(7001)
	w := newWorld(t, c)
	filter := domain.AppFilter{Key: "session.domain_name", Value: "lab"}
	w.config.Announcer.Record.Spec.AppFilters = []domain.AppFilter{filter}
	b := w.startBridge()
	path := b.startWorker(c)
	if spec := w.awaitRecord(0).Spec; spec.PortRange.End != 7003 || len(spec.AppFilters) != 1 || spec.AppFilters[0] != filter {
		t.Errorf("announced spec = %+v, want the worker's with our filter", spec)
	}
	if got := b.expect(200, "GET", path, "").ID; got != w.rowID.String() {
		t.Errorf("the coordinator was asked for worker %s, want %s", got, w.rowID)
	}
	b.expect(200, "GET", "/api/circuit/"+c.ID.String(), "")
	b.expect(404, "PATCH", "/api/worker/"+uuid.NewString(), "")
	b.expect(404, "DELETE", "/api/worker/"+uuid.NewString(), "")

	b.expect(200, "DELETE", path, "")
	b.stop()
	w.awaitWithdrawal()
}

func TestWrongTokenAndBadSpecAnnounceNothing(t *testing.T) {
	b := newWorld(t).startBridge()
	reply := httptest.NewRecorder()
	b.ServeHTTP(reply, httptest.NewRequest(http.MethodPut, "/api/worker", strings.NewReader(putBody)))
	b.expect(400, "PUT", "/api/worker", strings.Replace(putBody, "7003", "80", 1))
	if reply.Code != http.StatusUnauthorized || b.snapshot().Worker != nil {
		t.Errorf("without a token = %d, worker = %v; want 401 and none", reply.Code, b.snapshot().Worker)
	}
}

func TestRestartOfTheBridgeOrOfACrashedWorkerSaysNoGoodbye(t *testing.T) {
	w := newWorld(t)
	b := w.startBridge()
	path := b.startWorker()
	first := w.awaitRecord(0)
	b.stop()
	w.change(func() { clear(w.records) })

	b = w.startBridge()
	if got := w.awaitRecord(0).InstanceID; got != first.InstanceID {
		t.Errorf("instance after a restart = %s, want %s", got, first.InstanceID)
	}
	b.expect(200, "PATCH", path, "")
	b.expect(200, "PUT", "/api/worker", strings.Replace(putBody, "7003", "7009", 1))
	w.await("the new spec", func() bool { return w.records[first.InstanceID].Spec.PortRange.End == 7009 && w.goodbyes == 0 })

	if info, err := os.Stat(w.config.StateFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("state file = %v, %v; want mode 0600", info, err)
	}
}

func TestSilenceWithdrawsAndAHeartbeatReturnsAsANewInstance(t *testing.T) {
	w := newWorld(t)
	b := w.startBridge()
	path := b.startWorker()
	first := w.awaitRecord(0)
	b.update(func(s *state) { s.HeardAt = s.HeardAt.Add(-w.config.Silence) })
	w.awaitWithdrawal()
	b.expect(200, "PATCH", path, "")
	if w.awaitRecord(1).InstanceID == first.InstanceID {
		t.Error("the instance id was used again after its goodbye")
	}
}

func TestCircuitsAreHeldUntilThereIsATrueAnswer(t *testing.T) {
	for name, obstruct := range map[string]func(*world){
		"the row is missing":  func(w *world) { w.noRow = true },
		"there is no copy":    func(w *world) { w.down, w.config.StateFile = true, w.config.StateFile+".new" },
		"the copy is too old": func(w *world) { w.down, w.config.MaxCopyAge = true, time.Nanosecond },
	} {
		t.Run(name, func(t *testing.T) {
			w, truth := newWorld(t, oldCircuit(7001)), oldCircuit(7002)
			b := w.startBridge()
			b.startWorker(w.circuits...)
			b.stop()
			w.change(func() {
				obstruct(w)
				w.circuits = []circuit{truth}
			})

			b = w.startBridge()
			path := b.put()
			w.change(func() { w.questions = 0 })
			var starting sync.WaitGroup
			starting.Go(func() { b.wantCircuits(path, truth) })
			w.await("the bridge to ask again and again", func() bool { return w.questions > 4 })
			b.update(func(s *state) { s.HeardAt = s.HeardAt.Add(-w.config.Silence) })
			if b.patienceLeft() <= 0 {
				t.Error("the hold counts as the worker's silence")
			}
			w.change(func() { w.down, w.noRow = false, false })
			starting.Wait()
		})
	}
}

// startFromCopy restarts both the bridge and its worker while no coordinator answers.
func startFromCopy(w *world) (sidecar, string) {
	b := w.startBridge()
	b.expect(200, "DELETE", b.startWorker(w.circuits...), "")
	b.stop()
	w.change(func() { w.down, w.goodbyes = true, 0 })
	b = w.startBridge()
	path := b.startWorker(w.circuits...)
	w.awaitRecord(0)
	return b, path
}

func TestACopyThatProvesWrongWithdrawsTheWorkerUntilItRestarts(t *testing.T) {
	w := newWorld(t, oldCircuit(7001))
	b, path := startFromCopy(w)
	b.stop()
	w.change(func() { w.down, w.circuits = false, nil })
	b = w.startBridge()
	w.awaitWithdrawal()
	b.expect(http.StatusConflict, "PATCH", path, "")
	if id := b.snapshot().InstanceID; id != "" {
		t.Errorf("a heartbeat announced the misled worker again, as %s", id)
	}
	b.startWorker()
	w.awaitRecord(1)
}

func TestChangesThatTheWorkerHeardOfAreNoProof(t *testing.T) {
	kept, removed := oldCircuit(7001), oldCircuit(7002)
	w := newWorld(t, kept, removed)
	b, path := startFromCopy(w)
	b.overheard("edge-1", removed.ID)
	later := time.Now().Add(time.Second)
	w.change(func() { w.down, w.circuits = false, []circuit{kept, newCircuit(uuid.New(), 7002, 9999, later, later)} })
	adaptertest.Eventually(t, "the doubt to be settled", func() bool { return b.snapshot().Doubt == nil })
	b.expect(200, "PATCH", path, "")
	w.awaitRecord(0)
}

func TestContradictions(t *testing.T) {
	startedAt := longAgo.Add(time.Hour)
	before, after := startedAt.Add(-time.Minute), startedAt.Add(time.Minute)
	lent := oldCircuit(7001)
	for name, c := range map[string]struct {
		truth []circuit
		told  []uuid.UUID
		wrong int
	}{
		"unchanged":                 {truth: []circuit{lent}},
		"touched":                   {truth: []circuit{newCircuit(lent.ID, 7001, 8888, longAgo, before)}},
		"removed unheard":           {wrong: 1},
		"removed with an event":     {told: []uuid.UUID{lent.ID}},
		"created before the start":  {truth: []circuit{lent, newCircuit(uuid.New(), 7002, 1, before, after)}, wrong: 1},
		"created after the start":   {truth: []circuit{lent, newCircuit(uuid.New(), 7002, 1, after, after)}},
		"rerouted before the start": {truth: []circuit{newCircuit(lent.ID, 7001, 1, longAgo, before)}, wrong: 1},
		"rerouted after the start":  {truth: []circuit{newCircuit(lent.ID, 7001, 1, longAgo, after)}},
	} {
		d := doubt{Lent: []circuit{lent}, LentAt: startedAt, Told: c.told}
		if got := d.contradictions(c.truth, startedAt); len(got) != c.wrong {
			t.Errorf("%s: contradictions = %v, want %d", name, got, c.wrong)
		}
	}
}

func TestDamagedStateIsStartedAfreshAndUnwritableStateIsRefused(t *testing.T) {
	w := newWorld(t)
	if err := os.WriteFile(w.config.StateFile, []byte(`{"worker": {"auth`), 0o600); err != nil {
		t.Fatal(err)
	}
	w.startBridge().startWorker()

	w.config.StateFile = filepath.Join(w.config.StateFile, "under-a-file")
	_, err := New(w.config)
	if _, ok := errors.AsType[*domain.FieldError](err); !ok {
		t.Errorf("New = %v, want a field error", err)
	}
}
