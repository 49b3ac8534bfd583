package mysql

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/db"
)

// packetSlack is what a packet needs beside its statement.
const packetSlack = 64

var insertWords = map[db.OnRefusal]string{db.Fail: "INSERT ", db.Skip: "INSERT IGNORE ", db.Replace: "REPLACE "}

func (d *dialect) Insert(ctx context.Context, s *db.Statement, w db.Write) (skipped int64, err error) {
	if d.loadable(w) {
		if skipped, err = load(ctx, s, w); !refusesLoading(err) {
			return skipped, err
		}
		d.loadsData.Store(false)
	}
	for rows := w.Rows; len(rows) > 0; {
		s.Start(w.Table, insertWords[w.OnRefusal])
		n := s.Into(w.Columns, rows)
		affected, err := d.run(ctx, s)
		if err != nil || w.OnRefusal == db.Replace {
			return 0, err
		}
		if err := checkRows(ctx, s.Tx, w, int64(n)-affected); err != nil {
			return 0, err
		}
		skipped, rows = skipped+int64(n)-affected, rows[n:]
	}
	return skipped, nil
}

// run runs a statement that writes rows. The server would close the connection on one that is too long.
func (d *dialect) run(ctx context.Context, s *db.Statement) (affected int64, err error) {
	if limit := d.server.Load().MaxStatement; len(s.Text)+packetSlack > limit {
		const form = "the row takes %d bytes, and the server's max_allowed_packet is %d: raise it"
		return 0, &db.Error{Kind: db.TooLarge, Message: fmt.Sprintf(form, len(s.Text), limit)}
	}
	return s.Run(ctx)
}

// checkRows makes sure that the last statement skipped only rows that it may, and altered none.
func checkRows(ctx context.Context, tx *db.Tx, w db.Write, skipped int64) error {
	if skipped > 0 && w.OnRefusal != db.Skip {
		return db.ErrSkipped
	}
	return checkWarnings(ctx, tx, skipped) // one for each skipped row
}
