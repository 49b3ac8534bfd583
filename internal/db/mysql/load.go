package mysql

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

const (
	// minLoadRows is where LOAD DATA starts to repay its extra round trip.
	minLoadRows = 200
	// loadBytes is where a LOAD DATA ends, which bounds its buffer.
	loadBytes = 4 << 20
)

// loadable reports whether LOAD DATA would take these rows faster than INSERT, and to the same end.
func (d *dialect) loadable(w db.Write) bool {
	s, t := d.server.Load(), w.Table
	if !d.loadsData.Load() || t.Ordered || len(w.Rows) < minLoadRows || len(w.Columns) == 0 {
		return false
	}
	for at, c := range t.Columns {
		// It would fill a required column in silently. In MariaDB it would lock others' inserts out.
		if c.Required() && !slices.Contains(w.Columns, at) || t.Storage[at].AutoIncrement && s.mariaDB {
			return false
		}
	}
	return !slices.ContainsFunc(w.Rows, func(cells row.Cells) bool { return len(cells) > s.MaxStatement/4 })
}

// refusesLoading reports whether a server or a proxy has turned LOAD DATA LOCAL off.
func refusesLoading(err error) bool {
	return slices.Contains([]uint16{1045, 1047, 1148, 1227, 1235, 3948, 4166}, number(err))
}

var uploads atomic.Uint64

// load inserts by LOAD DATA LOCAL. That skips and alters what INSERT refuses, so its errors say
// only that some row is at fault.
func load(ctx context.Context, s *db.Statement, w db.Write) (skipped int64, err error) {
	name := "towline" + strconv.FormatUint(uploads.Add(1), 10)
	mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(s.Text) })
	defer mysql.DeregisterReaderHandler(name)
	statement, hexed := loadStatement(w.Table, name, w.Columns)
	size := 0
	for _, cells := range w.Rows {
		size += len(cells) // a cell's length takes the room of its separator
	}
	s.Text = slices.Grow(s.Text[:0], min(size, loadBytes))
	for rows := w.Rows; len(rows) > 0; {
		s.Start(w.Table)
		n := 0
		for ; n < len(rows) && len(s.Text) < loadBytes; n++ {
			addLine(s, w.Columns, hexed, rows[n])
		}
		if s.Err != nil {
			return 0, s.Err
		}
		affected, err := s.Tx.Run(ctx, statement, nil)
		if err == nil {
			err = checkRows(ctx, s.Tx, w, int64(n)-affected)
		}
		if err != nil {
			return 0, err
		}
		skipped, rows = skipped+int64(n)-affected, rows[n:]
	}
	return skipped, nil
}

func addLine(s *db.Statement, columns []int, hexed []bool, line row.Cells) {
	cells, text := s.Split(line), s.Text
	for _, at := range columns {
		switch cell := cells[at]; {
		case cell.State != row.Present:
			text = append(text, `\N`...)
		case hexed[at]:
			text = hex.AppendEncode(text, cell.Data)
		case s.Table.Columns[at].Type.Kind == column.Timestamp:
			var room [32]byte
			text = appendEscaped(text, appendLocal(room[:0], s, cell.Data), &fieldEscapes)
		default:
			text = appendEscaped(text, cell.Data, &fieldEscapes)
		}
		text = append(text, '\t')
	}
	text[len(text)-1] = '\n'
	s.Text = text
}

// loadStatement returns a LOAD DATA, and the columns that it takes in hex. The character set binary
// is the fastest, and right unless some text needs converting; then bytes must not look like text.
func loadStatement(t *db.Table, reader string, columns []int) (text string, hexed []bool) {
	charset := "binary"
	for _, at := range columns {
		c := t.Columns[at].Type
		if c.Kind == column.JSON || c.Charset != "" || c.Kind == column.Text && c.Collation == "" {
			charset = "utf8mb4"
		}
	}
	hexed = make([]bool, len(t.Columns))
	var fields, sets []string
	for _, at := range columns {
		field, variable := t.Quoted[at], "@v"+strconv.Itoa(at)
		switch kind := t.Columns[at].Type.Kind; {
		case kind == column.Bit:
			field, sets = variable, append(sets, field+"=CAST("+variable+" AS UNSIGNED)")
		case kind.IsBytes() && (kind != column.Binary || charset != "binary"):
			field, sets, hexed[at] = variable, append(sets, field+"=UNHEX("+variable+")"), true
		}
		fields = append(fields, field)
	}
	text = "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' INTO TABLE " + t.Name + " CHARACTER SET " + charset +
		` FIELDS TERMINATED BY '\t' ESCAPED BY '\\' LINES TERMINATED BY '\n' (` + strings.Join(fields, ",") + ")"
	if sets != nil {
		text += " SET " + strings.Join(sets, ",")
	}
	return text, hexed
}
