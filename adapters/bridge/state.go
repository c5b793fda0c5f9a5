package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/appproxy-discovery/rollcall/adapters/internal/workerapi"
	"github.com/appproxy-discovery/rollcall/domain"
)

// state is all that the bridge knows. What it points to is replaced, never
// changed, so a copy of it is a snapshot.
type state struct {
	// Worker is nil until the first PUT.
	Worker *registration `json:"worker"`
	// GivenID is what the worker calls itself, and TrueID what coordinators call
	// it. They differ if the worker started before its row was known.
	GivenID uuid.UUID `json:"given_id"`
	TrueID  uuid.UUID `json:"true_id"`
	// InstanceID is empty while the worker is not to be announced.
	InstanceID string `json:"instance_id"`
	// Failure is why the last instance was withdrawn; empty if the worker was stopped.
	Failure domain.Reason `json:"failure,omitempty"`

	StartedAt time.Time `json:"started_at"`
	HeardAt   time.Time `json:"heard_at"`
	// Starting lasts from the worker's PUT to its first PATCH.
	Starting bool `json:"starting"`
	// Stopped lasts from its DELETE until it is heard again.
	Stopped bool `json:"stopped,omitempty"`
	// Answered means that its port has answered since its PUT, and Down that it now fails.
	Answered bool `json:"answered,omitempty"`
	Down     bool `json:"down,omitempty"`

	Copy *circuitCopy `json:"copy"`
	// Doubt is set while the worker runs on a copy that nobody has confirmed.
	Doubt *doubt `json:"doubt"`
	// Misled means that the copy proved wrong. Only a PUT clears it.
	Misled bool `json:"misled"`
}

func (s *state) start(record domain.Record, now time.Time) {
	if s.authority() != record.Authority {
		*s = state{}
	}
	s.Worker, s.GivenID = &registration{record}, cmp.Or(s.TrueID, s.GivenID, uuid.New())
	s.StartedAt, s.Doubt, s.Misled, s.Answered, s.Down = now, nil, false, false, false
	s.hear(now)
	s.Starting = true
}

func (s *state) hear(now time.Time) {
	s.HeardAt, s.Starting, s.Stopped = now, false, false
	s.announce()
}

func (s *state) announce() {
	if !s.Misled && !s.Down && !s.Stopped {
		s.InstanceID = cmp.Or(s.InstanceID, uuid.NewString())
	}
}

func (s *state) withdraw(failure domain.Reason) {
	if s.InstanceID != "" {
		s.InstanceID, s.Failure = "", failure
	}
}

func (s *state) stop() { s.InstanceID, s.Failure, s.Stopped, s.Doubt = "", "", true, nil }

// probed takes a change in what the port shows: a failure, or an empty reason for an answer.
func (s *state) probed(failure domain.Reason, heardLately bool) {
	wasDown := s.Down
	if s.Answered, s.Down = true, failure != ""; s.Down {
		s.withdraw(failure)
	} else if wasDown && heardLately {
		s.announce()
	}
}

// resume does not count the time in which no bridge ran as the worker's silence,
// unless that was long. Then the worker's next PATCH announces it.
func (s *state) resume(now time.Time, silence time.Duration) {
	if now.Sub(s.HeardAt) < silence {
		s.HeardAt = now
	} else {
		s.InstanceID = ""
	}
}

func (s *state) authority() string {
	if s.Worker == nil {
		return ""
	}
	return s.Worker.Authority
}

func (s *state) names(id uuid.UUID) bool {
	return id != uuid.Nil && (id == s.GivenID || id == s.TrueID)
}

// registration is stored as the body of a PUT.
type registration struct{ domain.Record }

func (r *registration) MarshalJSON() ([]byte, error) {
	return json.Marshal(workerapi.NewRegistration(r.Record))
}

func (r *registration) UnmarshalJSON(data []byte) (err error) {
	r.Record, err = parseRegistration(data)
	return err
}

// parseRegistration gives the record a stand-in id: each announcement has its own.
func parseRegistration(body []byte) (domain.Record, error) {
	return workerapi.ParseRegistration(body, uuid.Nil.String())
}

type stateFile struct {
	path    string
	failing atomic.Bool
	// saving keeps an older snapshot from replacing a newer one.
	saving sync.Mutex
}

// load returns a blank state if there is no file, and with any error.
func (f *stateFile) load() (state, error) {
	var loaded state
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &loaded)
	}
	if err != nil || loaded.Worker == nil {
		return state{}, err
	}
	return loaded, nil
}

// save replaces the file atomically.
func (f *stateFile) save(snapshot func() state) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(f.path), filepath.Base(f.path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	if err := errors.Join(json.NewEncoder(next).Encode(snapshot()), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), f.path)
}
