package bunstore

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/appproxy-discovery/rollcall/domain"
	"github.com/appproxy-discovery/rollcall/ports"
)

// A database that is restored, or replaced by a standby that was behind, gives the
// numbers of the lost events to new ones. A cursor from the lost stretch would then skip
// events unawares. So each read of the board checks that the latest event that this
// store knows is still there, and renames the log if not, which expires every cursor.

// knownEvent is an event that the log was seen to hold.
type knownEvent struct {
	cursor domain.Cursor
	// at is zero if the event had been pruned.
	at time.Time
	// generation is the engine's when the log was last checked.
	generation int64
}

type latestEvent struct {
	mu sync.Mutex // guards knownEvent
	knownEvent
}

func (l *latestEvent) get() knownEvent {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.knownEvent
}

// checked replaces before with the log's head, unless a commit has come in between.
func (l *latestEvent) checked(before, head knownEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.knownEvent == before {
		l.knownEvent = head
	}
}

// committed ignores a commit on a server whose log has not been checked yet.
func (l *latestEvent) committed(event domain.Event, generation int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if generation <= l.generation && event.Cursor.Log == l.cursor.Log && event.Cursor.Seq > l.cursor.Seq {
		l.cursor, l.at = event.Cursor, event.At
	}
}

type boardRow struct {
	logRow `bun:",extend"`

	HeadAt   moment `bun:",scanonly"`
	KnownAt  moment `bun:",scanonly"`
	ReadOnly bool   `bun:",scanonly"`
}

func (b *boardRow) hasLost(known knownEvent) bool {
	replaced := known.cursor.Seq > b.Pruned && !known.at.IsZero() && !known.at.Equal(b.KnownAt.at)
	return b.Name == known.cursor.Log && (b.Head < known.cursor.Seq || replaced)
}

// Board implements [ports.Coordination].
func (s *Store) Board(ctx context.Context) (ports.Board, error) {
	return request(ctx, s, promptTimeout, s.readBoard)
}

func (s *Store) readBoard(ctx context.Context) (none ports.Board, err error) {
	known, generation := s.latest.get(), s.engine.generation()
	timeOf := func(seq any) *bun.SelectQuery {
		return s.lead.NewSelect().Model((*eventRow)(nil)).Column("at").Where("seq = ?", seq)
	}
	var b boardRow
	err = s.lead.NewSelect().Model(&b).
		ColumnExpr("?TableColumns, (?) AS head_at, (?) AS known_at, ? AS read_only", timeOf(bun.Safe("l.head")), timeOf(known.cursor.Seq), bun.Safe(s.readOnly)).Scan(ctx)
	switch {
	case err != nil:
		return none, err
	case b.ReadOnly: // perhaps a standby that will catch up
		s.engine.retire()
	case b.hasLost(known):
		if err := s.renameLog(ctx, b.Name); err != nil {
			return none, err
		}
		return s.readBoard(ctx)
	default:
		s.latest.checked(known, knownEvent{b.span().Head, b.HeadAt.at, generation})
	}
	return ports.Board{
		Span: b.span(), ReportVersion: b.ReportVersion, RefreshTicket: b.RefreshTicket, ForceTicket: b.ForceTicket, ForcedBy: b.ForcedBy, ReadOnly: b.ReadOnly,
	}, nil
}

// renameLog keeps the places of sinks, since those were saved together with the log as it now is.
func (s *Store) renameLog(ctx context.Context, from string) error {
	s.log.WarnContext(ctx, "the database has lost its latest events; expiring all cursors")
	to := strings.ToLower(rand.Text()[:12])
	return s.write.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.NewUpdate().Model((*sinkRow)(nil)).Set("log = ?", to).Where("log = ?", from).Exec(ctx)
		if err == nil {
			_, err = updateLog(tx, "name = ?", to).Where("name = ?", from).Exec(ctx)
		}
		return err
	})
}
