//go:build unix

package main

import (
	"fmt"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// What can be added up over the runs in the ledger, whose format docs/ledger.md has.
const (
	finishedRuns     = "state = 'done'"
	unfinishedRuns   = "state <> 'done' AND phase > 1 AND superseded = 0" // they began, and nothing has come after them
	openedRuns       = "phase > 0"
	unbegunRuns      = "phase = 1"
	committedRecords = "JSON_EXTRACT(NULLIF(counts, ''), '$.read')"
	steps            = "phase + batch"
)

// sum adds up an expression over the runs on a job's table. It is 0 before there is a ledger.
func (tr *trial) sum(j *job, expression string) (int, error) {
	if tr.database == testkit.Postgres && expression == committedRecords {
		expression = "(NULLIF(counts, '')::jsonb -> 'read')"
	}
	if tr.database == testkit.Postgres {
		expression = "(" + expression + ")::int"
	}
	var n float64
	err := tr.db.QueryRow(fmt.Sprintf("SELECT COALESCE(SUM(%s), 0) FROM towline_runs WHERE target_label LIKE '%%%s%%'",
		expression, j.table)).Scan(&n)
	return int(n), unlessMissing(err, "towline_runs")
}

// unlessMissing drops the error of a statement on one of the ledger's tables that is not there yet.
func unlessMissing(err error, table string) error {
	if err != nil && strings.Contains(err.Error(), table) {
		return nil
	}
	return err
}

// total is sum, while the database server is left alone.
func (tr *trial) total(t testkit.TB, j *job, expression string) int {
	tr.steady.RLock()
	defer tr.steady.RUnlock()
	n, err := tr.sum(j, expression)
	must(t, err)
	return n
}

// progress grows with each phase and each batch of a job. It is 0 while the server is away.
func (tr *trial) progress(j *job) int {
	if !tr.steady.TryRLock() {
		return 0
	}
	defer tr.steady.RUnlock()
	n, _ := tr.sum(j, steps) // a lasting error shows as a hang
	return n
}
