package query

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// remindEvery spaces the warnings of one wait for the database.
const remindEvery = 30 * time.Second

// retry is db.Retry that tells the context's logger when it has to wait, and when that ends.
func retry(ctx context.Context, f func() error) error {
	var warned time.Time
	err := db.Retry(ctx, nil, func() error {
		err := f()
		if db.IsReadOnly(err) { // a writer would wait for that to end; here it never does
			return job.Usagef("the query would write, and its connection only reads: %s", db.Message(err))
		}
		if err != nil && ctx.Err() == nil && db.Classify(err) == db.Redo && time.Since(warned) > remindEvery {
			warned = time.Now()
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the query's database failed, and is being tried again")
		}
		return err
	})
	if err == nil && !warned.IsZero() {
		zerolog.Ctx(ctx).Info().Msg("the query's database answers again")
	}
	return err
}

// session reads records on one connection.
type session struct {
	db.Session
	warned bool // the log has had the database's first warning
}

// each runs a statement whose columns are these fields, and calls f with each record, in the Rows
// format. It holds only during the call, and the result is right only if each succeeds.
func (s *session) each(ctx context.Context, q command, fields []field, f func(row []byte) error) error {
	err := s.Query(ctx, q.text, q.args, func(rows driver.Rows) error {
		e, err := newEncoder(rows, fields, s.Zone.Offset)
		if err != nil {
			return err
		}
		cells := make([]driver.Value, len(fields))
		for {
			if err := rows.Next(cells); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			row, err := e.encode(cells)
			if err != nil {
				return err
			}
			if err := f(row); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	warning, err := s.DB.CheckResult(ctx, &s.Session, q.text)
	if err == nil && warning != "" && !s.warned {
		s.warned = true
		zerolog.Ctx(ctx).Warn().Str("detail", warning).Msg("the query's database warns")
	}
	return err
}

// command is SQL with its parameters.
type command struct {
	text string
	args []driver.Value
}

// add appends SQL, and leaves any copy of the command as it is.
func (c *command) add(text string, args ...driver.Value) {
	c.text += text
	c.args = append(c.args[:len(c.args):len(c.args)], args...)
}
