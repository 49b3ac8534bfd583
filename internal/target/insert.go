package target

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
	// sqliteArguments is where an INSERT into SQLite ends. Longer ones are no faster.
	sqliteArguments = 500
)

var errSkipped = &db.RowError{Reason: "the database skipped the row"}

// insert writes new rows that all have the given columns.
func (s *statement) insert(ctx context.Context, t *table, columns []int, steps []step) error {
	for len(steps) > 0 {
		n := s.values(t, columns, steps)
		if err := s.write(ctx, n); err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

// values starts an INSERT of the first steps, and returns how many it holds.
func (s *statement) values(t *table, columns []int, steps []step) int {
	limit := len(steps)
	if s.start(t, "INSERT "); t.sqlite() {
		s.add("OR ABORT ") // whatever ON CONFLICT the table has
		if limit = max(sqliteArguments/max(len(columns), 1), 1); len(columns) == 0 {
			s.add("INTO ", t.name, " DEFAULT VALUES")
			return 1
		}
		if t.ordered { // foreign keys are checked after the statement, when a later row may satisfy them
			limit = 1
		}
	} else if s.lenient {
		s.add("IGNORE ")
	}
	s.add("INTO ", t.name, " (")
	for i, at := range columns {
		s.between(i, ",")
		s.add(t.quoted[at])
	}
	s.add(") VALUES ")
	n := t.fitting(len(steps), limit, func(i int) int { return len(steps[i].cells) + 5*len(columns) + 3 })
	for i := range steps[:n] {
		s.between(i, ",")
		s.text = append(s.text, '(')
		cells := s.split(steps[i].cells)
		for j, at := range columns {
			s.between(j, ",")
			s.value(at, cells[at])
		}
		s.text = append(s.text, ')')
	}
	return n
}

// loadable reports whether LOAD DATA would take these rows faster than INSERT, and to the same end.
func (t *table) loadable(columns []int, steps []step) bool {
	if !t.server.LocalInfile || t.ordered || len(steps) < minLoadRows || len(columns) == 0 {
		return false
	}
	for at, c := range t.columns {
		// It would fill a required column in silently. In MariaDB it would lock others' inserts out.
		if c.Required() && !slices.Contains(columns, at) || t.storage[at].AutoIncrement && t.server.Flavor == db.MariaDB {
			return false
		}
	}
	return !slices.ContainsFunc(steps, func(s step) bool { return len(s.cells) > t.server.MaxPacket/4 })
}

// refusesLoading reports whether a server or a proxy has turned LOAD DATA LOCAL off.
func refusesLoading(err error) bool {
	return slices.Contains([]uint16{1045, 1047, 1148, 1227, 1235, 3948, 4166}, db.Number(err))
}

var uploads atomic.Uint64

// load is insert by LOAD DATA LOCAL. That skips and alters what INSERT refuses, so its errors say
// only that some row is at fault.
func (s *statement) load(ctx context.Context, t *table, columns []int, steps []step) error {
	name := "towline" + strconv.FormatUint(uploads.Add(1), 10)
	mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(s.text) })
	defer mysql.DeregisterReaderHandler(name)
	text, hexed := t.loadStatement(name, columns)
	size := 0
	for i := range steps {
		size += len(steps[i].cells)
	}
	s.text = slices.Grow(s.text[:0], min(size, loadBytes)) // a cell's length takes the room of its separator
	for len(steps) > 0 {
		s.start(t)
		n := 0
		for ; n < len(steps) && len(s.text) < loadBytes; n++ {
			cells := s.split(steps[n].cells)
			for _, at := range columns {
				switch cell := cells[at]; {
				case cell.State != row.Present:
					s.text = append(s.text, `\N`...)
				case hexed[at]:
					s.text = hex.AppendEncode(s.text, cell.Data)
				case t.columns[at].Type.Kind == column.Timestamp:
					s.text = appendEscaped(s.text, s.local(cell), &fieldEscapes)
				default:
					s.text = appendEscaped(s.text, cell.Data, &fieldEscapes)
				}
				s.text = append(s.text, '\t')
			}
			s.text[len(s.text)-1] = '\n'
		}
		if err := s.run(ctx, text, n); err != nil {
			return err
		}
		steps = steps[n:]
	}
	return nil
}

// loadStatement returns a LOAD DATA, and the columns that it takes in hex. The character set binary
// is the fastest, and right unless some text needs converting; then bytes must not look like text.
func (t *table) loadStatement(reader string, columns []int) (text string, hexed []bool) {
	charset := "binary"
	for _, at := range columns {
		c := t.columns[at].Type
		if c.Kind == column.JSON || c.Charset != "" || c.Kind == column.Text && c.Collation == "" {
			charset = "utf8mb4"
		}
	}
	hexed = make([]bool, len(t.columns))
	var fields, sets []string
	for _, at := range columns {
		field, variable := t.quoted[at], "@v"+strconv.Itoa(at)
		switch kind := t.columns[at].Type.Kind; {
		case kind == column.Bit:
			field, sets = variable, append(sets, field+"=CAST("+variable+" AS UNSIGNED)")
		case kind.IsBytes() && (kind != column.Binary || charset != "binary"):
			field, sets, hexed[at] = variable, append(sets, field+"=UNHEX("+variable+")"), true
		}
		fields = append(fields, field)
	}
	text = "LOAD DATA LOCAL INFILE 'Reader::" + reader + "' INTO TABLE " + t.name + " CHARACTER SET " + charset +
		` FIELDS TERMINATED BY '\t' ESCAPED BY '\\' LINES TERMINATED BY '\n' (` + strings.Join(fields, ",") + ")"
	if sets != nil {
		text += " SET " + strings.Join(sets, ",")
	}
	return text, hexed
}
