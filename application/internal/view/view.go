// Package view is one coordinator's copy of what all of them share: the board,
// the leader's report and the counts of workers. Notifications keep it prompt, and a poll
// keeps it right without them. It is safe for concurrent use.
package view

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/feed"
	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// pollEvery is what a lost notification can cost.
const pollEvery = 500 * time.Millisecond

// View follows the database.
type View struct {
	db       ports.Database
	feed     *feed.Feed
	outdated pace.Flag
	// saveError is how the latest save of heartbeats ended.
	saveError func() error
	log       *slog.Logger
	// requested rings when the board's tickets change, changed when the status may have.
	requested, changed pace.Bell
	// counting admits one count at a time.
	counting chan struct{}

	mu     sync.Mutex // guards the rest
	board  ports.Board
	report domain.Report
	// reportVersion is that of the report last loaded; negative if it is our own.
	reportVersion int64
	// pulsedAt is the latest sign of the leader, and updatedAt the end of the latest Update.
	pulsedAt, updatedAt time.Time
	// backlog is set while this coordinator leads.
	backlog       func() int
	databaseError string
	// failedElections counts those in a row that failed while the database answered.
	failedElections int
	electionError   string
	counts          domain.WorkerCounts
	countedAt       domain.Cursor
}

// New returns a view that also reads the board whenever outdated is raised.
func New(db ports.Database, events *feed.Feed, outdated pace.Flag, saveError func() error, log *slog.Logger) *View {
	return &View{db: db, feed: events, outdated: outdated, saveError: saveError, updatedAt: time.Now(), log: log, counting: make(chan struct{}, 1)}
}

// Run follows the database until ctx ends.
func (v *View) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { v.listen(ctx) })
	loops.Go(func() { v.keepJudging(ctx) })
	for pace.Wait(ctx, pollEvery, v.outdated) {
		_ = v.Update(ctx) // which has noted any failure
	}
}

// Poke asks for the board to be read now.
func (v *View) Poke() { v.outdated.Raise() }

func (v *View) listen(ctx context.Context) {
	retry := pace.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
	outage := pace.Outage{Log: v.log, Task: "listen for the other coordinators' changes"}
	for ctx.Err() == nil {
		outage.Note(ctx, v.db.Listen(ctx, func(signal ports.Signal) {
			outage.Note(ctx, nil)
			retry.Reset()
			if signal.ListedAt == nil {
				v.outdated.Raise()
			} else {
				v.takePulse(signal.ListedAt)
			}
		}))
		pace.Sleep(ctx, retry.Next())
	}
}

func (v *View) takePulse(listedAt []time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.backlog != nil || len(listedAt) != len(v.report.Backends) {
		return
	}
	v.pulsedAt, v.report.Backends = time.Now(), slices.Clone(v.report.Backends)
	for i, at := range listedAt {
		if backend := &v.report.Backends[i]; !backend.LastSuccessAt.Equal(at) {
			backend.LastSuccessAt = at
			v.changed.Ring()
		}
	}
}

// Update reads the board and whatever it says has changed. Calls must not overlap.
func (v *View) Update(ctx context.Context) error {
	board, err := v.feed.CatchUp(ctx)
	if err == nil {
		err = v.take(ctx, board)
	}
	if ctx.Err() == nil {
		v.NoteDatabase(err)
	}
	return err
}

func (v *View) take(ctx context.Context, board ports.Board) error {
	v.mu.Lock()
	if board.RefreshTicket != v.board.RefreshTicket {
		v.requested.Ring()
	}
	v.board = board
	current := v.backlog != nil || v.reportVersion == board.ReportVersion
	v.mu.Unlock()
	if current {
		return nil
	}
	report, err := v.db.Report(ctx)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.backlog == nil {
		v.report, v.reportVersion, v.pulsedAt = report, board.ReportVersion, time.Now()
		v.changed.Ring()
	}
	return nil
}

// NoteDatabase records how the database last answered.
func (v *View) NoteDatabase(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch v.updatedAt = time.Now(); {
	case text == v.databaseError:
		return
	case v.databaseError == "":
		v.log.Warn("the database is unavailable; no worker changes until it returns", "error", err)
	case text == "":
		v.log.Info("the database answers again")
	}
	v.databaseError = text
	v.changed.Ring()
}

// NoteElection records how an attempt to lead went. A database that answers reads
// but takes no writes shows only here, since no leader is left to report it.
func (v *View) NoteElection(err error) {
	const patience = 4 // fewer may be the edge of an outage
	v.mu.Lock()
	defer v.mu.Unlock()
	text := ""
	if err == nil || v.databaseError != "" {
		v.failedElections = 0
	} else if v.failedElections++; v.failedElections >= patience {
		text = "elect a leader: " + err.Error()
	}
	if text != v.electionError {
		v.electionError = text
		v.changed.Ring()
	}
}

// Board returns the latest board, and a channel that is closed at the next refresh request.
func (v *View) Board() (ports.Board, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.board, v.requested.Next()
}

// Report returns the latest report, and a channel that is closed when it, or the
// state of the database, changes.
func (v *View) Report() (domain.Report, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.report, v.changed.Next()
}

// SetReport shows the report of this coordinator's own leadership.
func (v *View) SetReport(report domain.Report, backlog func() int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.backlog == nil || !reflect.DeepEqual(report, v.report) {
		v.changed.Ring()
	}
	v.report, v.backlog, v.reportVersion, v.pulsedAt = report, backlog, -1, time.Now()
}

// StepDown goes back to the report in the database.
func (v *View) StepDown() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.backlog = nil
	v.changed.Ring()
}

// Backlog returns the number of workers with unsaved changes, if this coordinator leads.
func (v *View) Backlog() (workers int, leading bool) {
	v.mu.Lock()
	backlog := v.backlog
	v.mu.Unlock()
	if backlog == nil {
		return 0, false
	}
	return backlog(), true
}
