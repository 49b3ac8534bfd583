package formula

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// oldName stands for the stored row.
const oldName = "old"

// RowCheck is a compiled --check. A name in it is a column of the row, or else a constant, or else a field that
// a worker has sent along. One goroutine uses it.
type RowCheck struct {
	formula *Formula
	table   job.Table
	columns []int      // those that it uses, of either row
	shown   []namedUse // what a refusal quotes

	cells, old, fields []row.Cell
	spellings          spellingCodec
}

type namedUse struct {
	name string
	get  step
}

// CompileCheck returns a usage error if the target's --check cannot work, and nil if it has none. While a table
// has no columns, every name counts as a field's.
func CompileCheck(target job.Target, table job.Table) (*RowCheck, error) {
	if target.Check == "" {
		return nil, nil
	}
	e := &expression{label: "--check '" + target.Check + "'"}
	c := &RowCheck{table: table}
	c.formula = &Formula{target: target, where: e, check: c}
	if err := c.formula.compile(e, target.Check); err != nil {
		return nil, job.Usagef("%s: %v", e.label, err)
	}
	if c.formula.placed {
		return nil, job.Usagef("%s: a row has no _file or _line: give it one with --set", e.label)
	}
	return c, nil
}

// Columns returns those that Refusal needs of a stored row.
func (c *RowCheck) Columns() []int { return c.columns }

// Refusal says why a row may not land, or returns "". stored is nil if the table lacks its key.
func (c *RowCheck) Refusal(r *row.Row, stored row.Cells) string {
	f := c.formula
	c.cells, c.old, c.fields = r.Cells.Split(c.cells[:0]), stored.Split(c.old[:0]), r.Fields.Split(c.fields[:0])
	f.arena = f.arena[:0]
	passes, err := f.Keep(nil)
	if err != nil {
		return err.Error()
	}
	if passes {
		return ""
	}
	var values []string
	for _, use := range c.shown {
		values = append(values, use.name+" is "+f.show(use.get()))
	}
	return strings.TrimSuffix(f.where.label+" is false: "+strings.Join(values, ", "), ": ")
}

func (m *machine) show(v value) string {
	switch v.kind {
	case null:
		return "nil"
	case numeric:
		return string(m.text(v))
	}
	return column.Show(m.text(v))
}

func (c *RowCheck) use(name string, get step) step {
	if !slices.ContainsFunc(c.shown, func(use namedUse) bool { return use.name == name }) {
		c.shown = append(c.shown, namedUse{name, get})
	}
	return get
}

// useColumn returns a column's position, or -1 if there is none of that name.
func (c *compiler) useColumn(name string) int {
	check := c.check
	at := column.Position(check.table.Columns, name)
	if at >= 0 && !slices.Contains(check.columns, at) {
		check.columns = append(check.columns, at)
	}
	return at
}

// newColumn compiles a column as the row would leave it. It returns nil if there is none of that name.
func (c *compiler) newColumn(name string) step {
	if c.check == nil {
		return nil
	}
	check, at := c.check, c.useColumn(name)
	if at < 0 {
		return nil
	}
	if check.table.Columns[at].Generated {
		return c.refuse("the database computes %s only when it writes the row: use the columns that it comes from",
			name)
	}
	return check.use(name, func() value {
		if check.cells[at].State == row.Absent {
			return check.cell(check.old, at)
		}
		return check.cell(check.cells, at)
	})
}

// oldRow compiles old, which is nil for a new row.
func (c *compiler) oldRow() step {
	if !c.target.Mode.Matches() {
		return c.refuse("--mode %s has no old row: use upsert, update or sync", c.target.Mode)
	}
	check := c.check
	return func() value {
		if len(check.old) == 0 {
			return value{}
		}
		return ofBool(true)
	}
}

// oldColumn compiles old.COLUMN.
func (c *compiler) oldColumn(property ast.Node) step {
	c.oldRow()
	name, ok := property.(*ast.StringNode)
	if !ok {
		return c.refuse(`write old.price, or old["Unit Price"]`)
	}
	check, at := c.check, c.useColumn(name.Value)
	if at < 0 && len(check.table.Columns) > 0 {
		var names []string
		for _, each := range check.table.Columns {
			names = append(names, each.Name)
		}
		return c.refuse("%s has no column %q; it has %s", check.table.Label, name.Value, phrase.List(names))
	}
	return check.use(fmt.Sprint(oldName, ".", name.Value), func() value { return check.cell(check.old, at) })
}

func (c *RowCheck) cell(cells []row.Cell, at int) value {
	if len(cells) == 0 || cells[at].State != row.Present {
		return value{}
	}
	kind := c.table.Columns[at].Type.Kind.ValueKind()
	return c.formula.load(record.Value{Kind: kind, Data: cells[at].Data}, plain)
}
