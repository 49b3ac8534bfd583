package live

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/json"
)

// Programs write updates, so a number in a string has a decimal point. Each update stands alone,
// so no other can settle its currency.
var updateLayout = source.Layout{
	Spellings: map[string]record.Spelling{"": {Decimal: column.PointOnly, Currency: record.AnyCurrency}},
}

// schema turns updates into rows. It is safe for concurrent use.
type schema struct {
	description
	definition db.Definition // zero if the description is the journal's
	named      []bool        // with a version column, the columns that every update names
	readers    sync.Pool
}

func newSchema(d description, columns []string) (*schema, error) {
	s := &schema{description: d}
	if _, err := s.newReader(); err != nil || d.Spec.Version == "" {
		return s, err
	}
	s.named = make([]bool, len(d.Table.Columns))
	for at, c := range d.Table.Columns {
		s.named[at] = slices.Contains(d.Table.Key, at) || len(columns) == 0 && !c.Generated && !c.AutoIncrement
	}
	for _, name := range append([]string{d.Spec.Version}, columns...) {
		at := column.Position(d.Table.Columns, name)
		if at < 0 || d.Table.Columns[at].Generated {
			return nil, job.Usagef("--columns: %s has no column %q that can be written", d.Table.Label, name)
		}
		s.named[at] = true
	}
	return s, nil
}

// reader parses and maps updates. It learns their fields' names as it meets them.
type reader struct {
	parser  source.Parser
	mapper  *mapping.Mapper
	encoded []byte
	rows    []row.Row
}

func (s *schema) newReader() (*reader, error) {
	mapper, err := mapping.New(s.Spec, s.Table)
	return &reader{parser: json.NewLineParser(updateLayout), mapper: mapper}, err
}

// read hands use the row of one update, which holds only during the call, or says why there is none.
func (s *schema) read(line []byte, use func(*row.Row) error) error {
	r, used := s.readers.Get().(*reader)
	// A reader that fails is dropped with the names that it has learned, and a new one has the last
	// word: no caller's update may be judged by another's spelling.
	if !used || r.read(s, line) != nil {
		var err error
		if r, err = s.newReader(); err != nil {
			return err
		}
		if err := r.read(s, line); err != nil {
			return err
		}
	}
	defer s.readers.Put(r)
	return use(&r.rows[0])
}

func (r *reader) read(s *schema, line []byte) error {
	records, err := r.parser.Parse(line, 1)
	switch {
	case err != nil:
		return err
	case len(records) != 1:
		return errors.New("the line is not one JSON object")
	case records[0].Reject != "":
		return errors.New(records[0].Reject)
	}
	var reject string
	r.encoded, reject, err = r.mapper.Append(r.encoded[:0], &records[0], records)
	if unsettled, ok := errors.AsType[*column.UnsettledError](err); ok {
		return fmt.Errorf("%s reads two ways; write dates as 2026-03-04", unsettled.Value)
	}
	if err != nil {
		return err
	}
	if unused := r.mapper.Unused(); len(unused) > 0 {
		return fmt.Errorf("%s has no column %.80q that can be written", s.Table.Label, unused[0])
	}
	if reject != "" {
		return errors.New(reject)
	}
	r.rows, err = row.Decode(r.rows[:0], r.encoded, "", len(s.Table.Columns))
	return err
}

// checkNamed says why a row breaks the rule that versioned updates all name the same columns.
func (s *schema) checkNamed(cells row.Cells) error {
	const rule = "with a version column, every update names the same columns (see --columns)"
	for at, named := range s.named {
		var cell row.Cell
		cell, cells = cells.Next()
		switch name := s.Table.Columns[at].Name; {
		case named && cell.State == row.Absent:
			return fmt.Errorf("%s is missing: %s", name, rule)
		case !named && cell.State != row.Absent:
			return fmt.Errorf("%s is one too many: %s", name, rule)
		case cell.State == row.Null && at == column.Position(s.Table.Columns, s.Spec.Version):
			return fmt.Errorf("the version %s has no value", name)
		}
	}
	return nil
}
