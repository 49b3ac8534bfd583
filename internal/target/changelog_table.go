package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// logColumns are those that an entry fills beside the target's key, in the order in which changeLog.add has them.
var logColumns = []column.Column{
	{Name: "changed_at", Type: column.Type{Kind: column.DateTime}},
	{Name: "change_job", Type: column.Type{Kind: column.Text, Bytes: 1<<16 - 1}},
	{Name: "change_run", Type: column.Type{Kind: column.Text, Chars: 16}},
	{Name: "change_table", Type: column.Type{Kind: column.Text, Chars: column.MaxName}},
	{Name: "change_kind", Type: column.Type{Kind: column.Text, Chars: 8}},
	{Name: "old_row", Type: column.Type{Kind: column.JSON}, Nullable: true},
	{Name: "new_row", Type: column.Type{Kind: column.JSON}, Nullable: true},
}

// logID numbers the entries. Those of one key rise in the order of its changes.
var logID = column.Column{Name: "change_id", Type: column.Type{Kind: column.Integer, Bits: 64}, AutoIncrement: true}

// logTable is the table of --changes, with the places of logColumns and of the target's key.
type logTable struct {
	*table
	own, key []int
}

// logName returns the name of the table of --changes.
func logName(database *db.DB, spec job.Target) (db.Name, error) {
	name, err := db.ParseName(spec.Changes.Table)
	if err != nil {
		return name, fmt.Errorf("--changes: %w", err)
	}
	target, _ := db.ParseName(spec.Table) // Describe has checked it
	same := strings.EqualFold(database.Qualified(name).String(), database.Qualified(target).String())
	if same || job.IsOwnTable(name.Table) || strings.Contains(name.Table, "{") {
		return name, job.Usagef("--changes %s: name one table, which is neither the target nor the ledger's", name)
	}
	return name, nil
}

// wantedInLog returns logColumns, and then the target's key.
func wantedInLog(target job.Table) ([]column.Column, error) {
	columns := slices.Clone(logColumns)
	for _, at := range target.Key {
		c := target.Columns[at]
		if column.Position(append(columns, logID), c.Name) >= 0 {
			return nil, job.Usagef("--changes: the log has a column %s of its own, so rename the key of %s",
				c.Name, target.Label)
		}
		c.Type.Unpadded = false
		columns = append(columns, column.Column{Name: c.Name, Type: c.Type})
	}
	return columns, nil
}

// placesInLog finds each of wantedInLog in an existing table.
func placesInLog(label string, columns []column.Column, target job.Table) (places []int, err error) {
	wanted, err := wantedInLog(target)
	for _, c := range wanted {
		at := column.Position(columns, c.Name)
		if at < 0 || columns[at].Type.Kind != c.Type.Kind {
			return nil, job.Usagef("--changes: %s has no column %s of the kind %s, so it is no log for %s: "+
				"name a table that does not exist yet", label, c.Name, c.Type.Kind, target.Label)
		}
		places = append(places, at)
	}
	return places, err
}

// checkLog makes sure that the table of --changes suits the target, or can be made.
func checkLog(ctx context.Context, database *db.DB, spec job.Target, target job.Table) (exists bool, err error) {
	name, err := logName(database, spec)
	if err != nil {
		return false, err
	}
	log, err := Describe(ctx, database, job.Target{Table: name.String(), Mode: job.Append})
	if err == nil && log.Exists {
		_, err = placesInLog(log.Label, log.Columns, target)
	} else if err == nil {
		_, err = wantedInLog(target)
	}
	return log.Exists, err
}

// createLog makes the table of --changes if it is missing, and returns its statement.
func createLog(ctx context.Context, database *db.DB, spec job.Target, target job.Table, dryRun bool) (string, error) {
	if exists, err := checkLog(ctx, database, spec, target); exists || err != nil {
		return "", err
	}
	name, _ := logName(database, spec) // checkLog has checked both
	columns, _ := wantedInLog(target)
	documents := len(logColumns) - 2
	statement, _, err := database.Design(ctx, db.NewTable{
		Name: name, Key: []int{0}, Unique: [][]int{{1, 0}}, // the index finds a night
		Columns: slices.Concat([]column.Column{logID}, columns[:documents], columns[len(logColumns):],
			logColumns[documents:]),
	})
	if err != nil || dryRun {
		return statement, err
	}
	return statement, runDDL(ctx, database, name, []string{statement})
}

// logTable describes the table of --changes, once.
func (ts *tableSet) logTable(ctx context.Context, tx *db.Tx) (*logTable, error) {
	if known := ts.log.Load(); known != nil {
		return known, nil
	}
	name, err := logName(ts.db, ts.spec)
	if err != nil {
		return nil, err
	}
	d, err := ts.db.DescribeIn(ctx, tx, name)
	if err != nil {
		return nil, err
	}
	spec := job.Target{Table: name.String(), Mode: job.Append}
	t, err := newTableSet(ts.db, spec, job.Table{Columns: d.Columns}).table(ctx, "", tx)
	if err != nil {
		return nil, err
	}
	places, err := placesInLog(ts.db.TableLabel(d.Found(name)), d.Columns, ts.target)
	if err != nil {
		return nil, err
	}
	ts.log.Store(&logTable{table: t, own: places[:len(logColumns)], key: places[len(logColumns):]})
	return ts.log.Load(), nil
}
