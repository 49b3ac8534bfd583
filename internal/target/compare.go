package target

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// compare tells what writing rows would do. It takes a write's own steps, up to the first that
// would change the table.
func (in *Inspector) compare(ctx context.Context, tx *db.Tx, q job.Question) (a job.Answer, err error) {
	buffer, release := row.Borrow()
	defer release()
	width := len(in.target.Columns)
	if in.others != nil {
		width = len(in.others.sent.Columns)
	}
	if *buffer, err = row.Decode(*buffer, q.Data, "", width); err != nil || len(*buffer) == 0 {
		return a, err
	}
	all, err := in.input(ctx, *buffer, tx)
	if err != nil {
		return a, err
	}
	if q.Empty {
		withoutRows(all.tables)
	}
	if in.others != nil {
		return in.compareWithOthers(ctx, tx, q, all)
	}
	return in.compareRows(ctx, tx, q, all)
}

// compareRows takes rows as the table would store them.
func (in *Inspector) compareRows(ctx context.Context, tx *db.Tx, q job.Question, all input) (a job.Answer, err error) {
	rows := all.rows
	p := newPass(in.tableSet, &in.hints, tx, all, in.spec.Version != "")
	defer p.release()
	if p.planner.screened, err = in.preview(ctx, tx, all); err == nil {
		err = p.checkNewRows()
	}
	if err != nil {
		return a, err
	}
	defer in.hints.mostlySame.saw(true)
	held, err := p.readRange(ctx)
	if err != nil {
		return a, err
	}
	if a.Fates = p.roughFates(held); a.Fates != nil && !q.Exact && len(p.planner.screened) == 0 {
		return a, nil
	}
	p.screen()
	if err := p.look(ctx, held); err != nil {
		return a, err
	}
	stored := make([]row.Cells, len(rows))
	for i, e := range p.lookup.entries {
		if e != nil {
			stored[i] = e.stored().cells
		}
	}
	p.planner.plan(0, len(rows))
	p.planner.dropNetUnchanged(stored)
	return p.planner.comparison(stored), nil
}

// withoutRows replaces each table with one that has no rows.
func withoutRows(tables []*table) {
	emptied := map[*table]*table{nil: nil}
	for i, t := range tables {
		if _, ok := emptied[t]; !ok {
			clone := *t
			clone.absent, emptied[t] = true, &clone
		}
		tables[i] = emptied[t]
	}
}

// roughFates counts as changed each row that its range does not hold. It returns nil if the range
// was not read, or if one of those rows would be a reject unless its key is stored.
func (p *pass) roughFates(held []bool) []job.Fate {
	if held == nil {
		return nil
	}
	fates := make([]job.Fate, len(p.rows))
	for i, held := range held {
		if held {
			continue
		}
		if t := p.tables[i]; t == nil || p.set.spec.Mode != job.Update && t.lacking(p.s.Split(p.rows[i].Cells)) >= 0 {
			return nil
		}
		fates[i] = job.Changed
	}
	return fates
}

// dropNetUnchanged counts the rows of a key as unchanged if together they would leave its stored row
// as it is. One that takes or frees a unique value on the way could change another row's fate.
func (p *planner) dropNetUnchanged(stored []row.Cells) {
	last := map[*entry][]row.Cell{} // each stored row, after the rows of its key
	for i, f := range p.fates {
		if f == rejected && stored[i] != nil { // the plan keeps all the rows of its key
			last[p.known.entries[i].stored()] = nil
		}
		if f != updated || stored[i] == nil {
			continue
		}
		e, before := p.known.entries[i].stored(), stored[i].Split(nil)
		after, seen := last[e]
		if !seen {
			after = slices.Clone(before)
		}
		for at, cell := range p.split(p.rows[i].Cells) {
			switch {
			case after == nil || cell.State == row.Absent || e.t.InKey(at):
			case e.t.Contested[at] && e.t.Changes(at, before[at], cell):
				after = nil
			default:
				after[at] = cell
			}
		}
		last[e] = after
	}
	for i, f := range p.fates {
		if f != updated || stored[i] == nil {
			continue
		}
		t, after := p.tables[i], last[p.known.entries[i].stored()]
		same := after != nil
		for at, before := range p.split(stored[i]) {
			same = same && !t.Changes(at, before, after[at])
		}
		if same {
			p.fates[i] = unchanged
		}
	}
}

var publicFates = [...]job.Fate{
	inserted: job.New, updated: job.Changed, unchanged: job.Unchanged, unmatched: job.Unmatched, rejected: job.Rejected,
}

func (p *planner) comparison(stored []row.Cells) (a job.Answer) {
	a.Fates = make([]job.Fate, len(p.fates))
	var shown [len(publicFates)]int
	for i, f := range p.fates {
		a.Fates[i] = publicFates[f]
		shown[f]++
		if !isExample(a.Fates[i], shown[f]) {
			continue
		}
		example := job.Example{Row: i, Reason: p.reasons[p.recordStart(i)]}
		if shown[f] <= job.MaxExamples {
			example.Stored, example.Cells = stored[i], bytes.Clone(p.rows[i].Cells)
		}
		a.Examples = append(a.Examples, example)
	}
	return a
}

// isExample reports whether an answer tells of the nth row of a fate.
func isExample(fate job.Fate, n int) bool {
	return n <= job.MaxExamples || fate == job.Rejected && n <= job.MaxCompareRejects
}
