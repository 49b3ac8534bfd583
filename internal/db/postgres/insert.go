package postgres

import (
	"bytes"
	"context"
	"database/sql/driver"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

const (
	// minCopyRows is where COPY starts to be faster than INSERT.
	minCopyRows = 50
	// copyBytes is where a COPY ends, which bounds its buffer.
	copyBytes = 4 << 20
)

func (d *dialect) Insert(ctx context.Context, s *db.Statement, w db.Write) (skipped int64, err error) {
	switch t := w.Table; {
	case w.OnRefusal == db.Replace: // the caller takes it back, and only asks whether the table then has the key
		s.Start(t)
		addInsert(s, w.Columns, w.Rows)
		s.Add(" ON CONFLICT (", t.List(t.Key.Columns), ") DO NOTHING")
		_, err = s.Run(ctx)
		return 0, err
	case t.Ordered, len(w.Columns) == 0: // foreign keys and some triggers wait for the end of a statement
		err = oneByOne(ctx, s, w, true, func(i int) { addInsert(s, w.Columns, w.Rows[i:i+1]) })
	case w.OnRefusal == db.Skip:
		skipped, err = d.insertSkipping(ctx, s, w)
	default:
		err = insertAll(ctx, s, w)
	}
	if err != nil {
		return 0, nameColumn(err, w)
	}
	return skipped, advanceSequences(ctx, s, w)
}

func insertAll(ctx context.Context, s *db.Statement, w db.Write) error {
	if len(w.Rows) >= minCopyRows && !w.Table.Policies { // COPY is refused under row-level security
		return copyRows(ctx, s, w)
	}
	return inParts(s, w, func(part db.Write) error {
		addInsert(s, w.Columns, part.Rows)
		_, err := s.Run(ctx)
		return err
	})
}

// insertSkipping skips duplicates, which is all that the server can. It tries the bulk path first, unless the table's
// last write had some.
func (d *dialect) insertSkipping(ctx context.Context, s *db.Statement, w db.Write) (skipped int64, err error) {
	t := w.Table
	if _, repeats := d.repeating.Load(t.Name); !repeats {
		if err := s.Tx.Try(ctx, func() error { return insertAll(ctx, s, w) }); !db.IsDuplicate(err) {
			return 0, err
		}
	}
	err = inParts(s, w, func(part db.Write) error {
		s.Add("INSERT INTO ", t.Name, " (", t.List(w.Columns), ") OVERRIDING SYSTEM VALUE SELECT ")
		addGiven(s, w.Columns)
		s.Add(" FROM ")
		addRows(s, w.Columns, part.Rows, w.Columns)
		s.Add(" ON CONFLICT DO NOTHING")
		written, err := s.Run(ctx)
		skipped += int64(len(part.Rows)) - written
		return onConflictFailure(err)
	})
	if d.repeating.Delete(t.Name); err == nil && skipped > 0 {
		d.repeating.Store(t.Name, true)
	}
	return skipped, err
}

// onConflictFailure sends the ordinary way rows that ON CONFLICT cannot take: two spellings of one key, or any under a
// deferrable constraint.
func onConflictFailure(err error) error {
	if code(err) == "21000" || code(err) == "55000" {
		return &db.Error{Kind: db.Duplicate, Message: "the rows cannot be written in one statement"}
	}
	return err
}

// addInsert adds an INSERT into the table t.
func addInsert(s *db.Statement, columns []int, rows []row.Cells) {
	s.Add("INSERT INTO ", s.Table.Name, " AS t ")
	if len(columns) == 0 {
		s.Add("DEFAULT VALUES")
		return
	}
	s.Add("(", s.Table.List(columns), ") OVERRIDING SYSTEM VALUE VALUES ")
	s.Tuples(columns, rows)
}

// inParts starts a statement for each part of a write that fits into one.
func inParts(s *db.Statement, w db.Write, f func(part db.Write) error) error {
	for len(w.Rows) > 0 {
		n := s.Fitting(len(w.Rows), func(i int) int { return len(w.Rows[i]) + 3*len(w.Columns) })
		s.Start(w.Table)
		if err := f(w.Part(0, n)); err != nil {
			return err
		}
		w = w.Part(n, len(w.Rows))
	}
	return nil
}

// oneByOne runs the statement that add gives for each row, many in a round trip. With counted, a row that
// a trigger leaves out fails the write.
func oneByOne(ctx context.Context, s *db.Statement, w db.Write, counted bool, add func(i int)) error {
	for i := 0; i < len(w.Rows); {
		for s.Start(w.Table); i < len(w.Rows) && len(s.Text) < db.StatementBytes; i++ {
			add(i)
			s.Add(";")
		}
		err := s.Tx.Raw(ctx, func(raw driver.Conn) error {
			tags, err := raw.(*conn).run(ctx, string(s.Text))
			for _, tag := range tags {
				if err == nil && counted && tag.RowsAffected() == 0 {
					return db.ErrSkipped
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRows sends text, which the server checks against each column's type. The binary form has no types.
func copyRows(ctx context.Context, s *db.Statement, w db.Write) error {
	statement := "COPY " + w.Table.Name + " (" + w.Table.List(w.Columns) + ") FROM STDIN"
	var room []byte
	for rows := w.Rows; len(rows) > 0; {
		for s.Start(w.Table); len(rows) > 0 && len(s.Text) < copyBytes; rows = rows[1:] {
			addLine(s, w.Columns, rows[0], &room)
		}
		err := s.Tx.Raw(ctx, func(raw driver.Conn) error {
			c := raw.(*conn)
			c.start()
			_, err := c.pg.CopyFrom(ctx, bytes.NewReader(s.Text), statement)
			return c.failure(ctx, err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func addLine(s *db.Statement, columns []int, line row.Cells, room *[]byte) {
	cells, text := s.Split(line), s.Text
	for _, at := range columns {
		if cells[at].State == row.Present {
			text = appendEscaped(text, input(room, &s.Table.Columns[at].Type, cells[at].Data), &fieldEscapes)
		} else {
			text = append(text, `\N`...)
		}
		text = append(text, '\t')
	}
	text[len(text)-1] = '\n'
	s.Text = text
}
