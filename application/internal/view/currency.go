package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/appproxy-discovery/rollcall/application/internal/pace"
	"github.com/appproxy-discovery/rollcall/domain"
)

const (
	// missedPulses is how many of the leader's may fail to come before it counts as silent.
	missedPulses = 3
	// behindAfter is many times what an update of the view takes.
	behindAfter = 6 * time.Second
)

var errReadOnly = fmt.Errorf("database %w: it takes only reads from this coordinator", domain.ErrUnavailable)

// Writable returns nil unless heartbeats are known not to reach the database.
func (v *View) Writable() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.writableLocked()
}

func (v *View) writableLocked() error {
	if v.board.ReadOnly {
		return errReadOnly
	}
	err := v.saveError()
	if err != nil && !errors.Is(err, domain.ErrUnavailable) {
		return fmt.Errorf("%w: %w", domain.ErrUnavailable, err)
	}
	return err
}

// troubleLocked adds what only this coordinator can know to the report's WriteError and StaleReason.
func (v *View) troubleLocked() (writeError, staleReason string) {
	writeError, staleReason = cmp.Or(v.electionError, v.report.WriteError), v.report.StaleReason
	if v.databaseError != "" { // which explains the rest
		return writeError, ""
	}
	if err := v.writableLocked(); err != nil {
		writeError = err.Error()
	}
	switch patience := missedPulses * v.report.PulseEvery; {
	case patience > 0 && time.Since(v.pulsedAt) > patience:
		staleReason = fmt.Sprintf("the leader has not reported for over %s", patience)
	case time.Since(v.updatedAt) > behindAfter:
		staleReason = fmt.Sprintf("this coordinator has not caught up with the database for over %s", behindAfter)
	}
	return writeError, staleReason
}

// keepJudging announces the changes of status that only the passing of time brings.
func (v *View) keepJudging(ctx context.Context) {
	var unwritable, stale string
	pace.Every(ctx, pollEvery, func() {
		v.mu.Lock()
		writeError, staleReason := v.troubleLocked()
		v.mu.Unlock()
		switch {
		case stale == "" && staleReason != "":
			v.log.Warn("the view of the fleet may be out of date", "reason", staleReason)
		case stale != "" && staleReason == "":
			v.log.Info("the view of the fleet is no longer stalled")
		}
		if writeError != unwritable || staleReason != stale {
			unwritable, stale = writeError, staleReason
			v.changed.Ring()
		}
	})
}
