package streamer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

// The weights preset is what a job over plain lines does if it is told nothing else: it fills a table of file, line
// and weight. This file decides when that applies. The other packages see only a target that is ByLine.

const (
	weightsTable = "weights"
	// pathChars is the longest path that fits in a key beside a line's number.
	pathChars = 760
)

func weightsColumns() []column.Column {
	return []column.Column{
		{Name: "file", Type: column.Type{Kind: column.Text, Chars: pathChars}},
		{Name: "line", Type: column.Type{Kind: column.Integer, Bits: 64}},
		{Name: "weight", Type: column.Type{Kind: column.Integer, Bits: 64}},
	}
}

func presetWeights(target *job.Target) {
	target.Table = cmp.Or(target.Table, weightsTable)
	target.ByLine, target.Key = true, []string{"file", "line"}
}

func (j *Job) allLines() bool {
	return !j.any(func(in *input) bool { return !in.source.Traits().Plain })
}

// asksForWeights reports whether the job reads lines, and nothing in it speaks of other columns.
func (j *Job) asksForWeights() bool {
	target, function := j.spec.Target, j.spec.Function
	if !j.allLines() || len(target.Map)+len(target.Key)+len(target.Lookups) > 0 || target.Sharded() {
		return false
	}
	if !function.Pure() {
		_, table, _ := strings.Cut(target.Table, ".")
		return cmp.Or(table, target.Table, weightsTable) == weightsTable
	}
	return !slices.ContainsFunc(function.Set, func(p job.Pair) bool { return record.Fold(p.Column) != "weight" })
}

// programWeighs reports whether a program's job turns out to fill a table of weights, given the columns that its
// table has or would get. Under --name it never does, since its sources have been named by then.
func (r *run) programWeighs(columns []column.Column) bool {
	target := r.spec.Target
	plain := target.Mode == job.Append && !target.Sharded() && len(target.Key)+len(target.Map)+len(target.Scope) == 0
	return plain && !r.spec.Function.Pure() && r.spec.Name == "" && r.allLines() &&
		slices.EqualFunc(columns, weightsColumns(), func(a, b column.Column) bool { return a.Name == b.Name })
}

// tableForAnswers returns the target and the columns of a table for a program's first answers.
func (r *run) tableForAnswers(answers *mapping.Survey) (job.Target, []column.Column, error) {
	target := r.id.Target
	target.Guessed = true
	weighs := answers.AllComputed() && r.programWeighs(answers.Named())
	if weighs {
		presetWeights(&target)
	}
	columns, err := answers.Columns(target, true)
	if err == nil && weighs {
		columns[0] = weightsColumns()[0] // the first answers do not show how long a path may be
	}
	return target, columns, err
}
