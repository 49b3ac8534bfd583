package mapping

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// fillScope gives a column the cell that --scope puts into every row.
func (m *Mapper) fillScope(pair job.Pair) error {
	s, err := m.claim("--scope", pair)
	if err != nil {
		return err
	}
	cell, err := pair.ScopeCell(&s.Column)
	if err != nil {
		return err
	}
	s.scope, s.key, s.required = row.Cell{State: row.Present, Data: cell}, false, false
	m.scoped = append(m.scoped, m.names.one(pair.Column))
	return nil
}

// checkScope returns an error if a field that would fill a column of the scope says something else.
func (m *Mapper) checkScope(p *plan, r *record.Record) error {
	for _, i := range m.scoped {
		s, field := &m.slots[i], p.sources[i]
		if field < 0 {
			continue
		}
		v, f := r.Value(field), &r.Header.Fields[field]
		ok, err := m.admits(s, v, &f.Spelling)
		if ok {
			continue
		}
		if isUnsettled(err) {
			return explain(err, *f, s.Name)
		}
		outside := fmt.Sprintf("%s %s is outside --scope %s=%s", f.Name, column.Show(v.Data), s.Name, s.scope.Data)
		if m.spec.ByLine && f.Computed && f.Name == "file" {
			return job.Usagef("%s: give the scope that name, or give the file another with --name", outside)
		}
		return fmt.Errorf("%s: leave such records out with --where or, if the field means something else, add --set %s",
			outside, phrase.ShellWord(s.Name+"=nil"))
	}
	return nil
}

// admits reports whether a value is empty, or is the scope's as its column compares them.
func (m *Mapper) admits(s *slot, v record.Value, spelling *record.Spelling) (bool, error) {
	if bytes.Equal(v.Data, s.scope.Data) {
		return true, nil
	}
	if v.Data = bytes.TrimSpace(v.Data); len(v.Data) == 0 {
		return true, nil
	}
	cell, null, err := column.AppendCell(m.value[:0], &s.Type, v, spelling)
	m.value = cell
	return err == nil && (null || bytes.Equal(cell, s.scope.Data) ||
		strings.HasSuffix(s.Type.Collation, "_ci") && bytes.EqualFold(cell, s.scope.Data)), err
}
