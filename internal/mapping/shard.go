package mapping

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// pattern is a table's name with fields in it, without its schema.
type pattern struct {
	texts  []string // around the fields: one more than there are of those
	fields []string
	name   []byte
	last   string // the name before, which most rows share
}

func parsePattern(table string) (*pattern, error) {
	rest := table[strings.LastIndexByte(table[:strings.IndexByte(table, '{')], '.')+1:]
	texts, fields, err := job.SplitFields(strings.Trim(rest, "`"))
	return &pattern{texts: texts, fields: fields}, err
}

// shardSource is where one field of a pattern gets its value.
type shardSource struct {
	field  int // or -1
	column int // that the field fills, or -1
	scope  []byte
}

func (m *Mapper) matchShards(p *plan, fields *fieldNames) {
	if m.shards == nil {
		return
	}
	for _, name := range m.shards.fields {
		from := shardSource{field: -1, column: m.names.one(name)}
		if from.column >= 0 {
			from.field, from.scope = p.sources[from.column], m.slots[from.column].scope.Data
		}
		if from.field < 0 && from.scope == nil {
			from.column = -1
			if from.field, _ = fields.field(name); from.field >= 0 {
				p.used[from.field] = true
			}
		}
		p.shards = append(p.shards, from)
	}
}

// Shard returns the name of a record's table, or "" if the job has only one or the record names none.
func (m *Mapper) Shard(r *record.Record) string {
	if m.shards == nil {
		return ""
	}
	p, err := m.match(r.Header)
	if err != nil {
		return ""
	}
	name, _ := m.shard(p, r)
	return name
}

// shard returns the name of a row's table.
func (m *Mapper) shard(p *plan, r *record.Record) (string, error) {
	s := m.shards
	name := append(s.name[:0], s.texts[0]...)
	for i, from := range p.shards {
		v, spelling := record.Value{Kind: record.Text}, record.Spelling{}
		switch {
		case from.column >= 0: // as the column stores it, so that 07 and 7 share a table
			cell, err := m.cell(p, r, from.column)
			if err != nil {
				return "", err
			}
			if cell.State == row.Present {
				v.Data = cell.Data
			}
		case from.field >= 0 && r.Value(from.field).Kind != record.Null:
			v = r.Value(from.field)
		}
		if from.field >= 0 {
			spelling = r.Header.Fields[from.field].Spelling
		}
		var err error
		if name, err = appendShard(name, v, spelling); err != nil {
			return "", fmt.Errorf("%s %w", s.fields[i], err)
		}
		name = append(name, s.texts[i+1]...)
	}
	if s.name = name; string(name) == s.last {
		return s.last, nil
	}
	switch table := string(name); {
	case len([]rune(table)) > column.MaxName:
		return "", fmt.Errorf("its table's name %s is longer than %d characters", column.Show(name), column.MaxName)
	case job.IsOwnTable(table):
		return "", fmt.Errorf("its table's name %s starts as Towline's own do", column.Show(name))
	default:
		s.last = table
		return table, nil
	}
}

// appendShard appends a value as part of a table's name.
func appendShard(name []byte, v record.Value, s record.Spelling) ([]byte, error) {
	text := bytes.TrimSpace(v.Data)
	if len(text) == 0 {
		return nil, fmt.Errorf("is empty, and %s", needed)
	}
	if column.Inspect(text).Class == column.Calendar {
		day, err := column.Moment(v, s)
		return day.AppendFormat(name, "20060102"), err
	}
	for _, b := range text {
		if lower := b | 0x20; b != '_' && (b < '0' || b > '9') && (lower < 'a' || lower > 'z') {
			return nil, fmt.Errorf("%s is not a date, or letters, digits and _, and %s", column.Show(text), needed)
		}
	}
	return append(name, text...), nil
}

const needed = "is needed for the table's name"
