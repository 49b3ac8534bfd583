//go:build unix

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// touchEvery spaces the application's transactions.
	touchEvery = 5 * time.Millisecond
	// maxTouches is how often it writes one row during a job. Towline tries more often, so it may reject none.
	maxTouches = 3
)

// tellBackfill runs a job over the table that it reads, while an application updates and deletes rows.
// Each of the two adds its letter to a row's history. The application also counts its updates in a column
// that the job does not read, and lists its deletes, so the table itself shows a write that was lost.
func (s *story) tellBackfill() {
	s.run(s.t,
		"CREATE TABLE "+s.table+" (id INT PRIMARY KEY, lot INT, history VARCHAR(200), touches INT, UNIQUE (lot, id))",
		"CREATE TABLE deleted_"+s.table+" (id INT PRIMARY KEY)")
	var rows []string
	for id := range s.size {
		rows = append(rows, fmt.Sprintf("(%d,%d,'.',0)", id, id/max(groupRecords, s.size/groupRecords)))
	}
	for some := range slices.Chunk(rows, insertRows) {
		s.run(s.t, "INSERT INTO "+s.table+" VALUES "+strings.Join(some, ","))
	}
	args := []string{"--query", "SELECT id, lot, history FROM " + s.table}
	if chance(s.r, 0.3) {
		args = []string{"--query", "SELECT DISTINCT lot FROM " + s.table, "--each", args[1] + " WHERE lot = ?"}
	}
	args = append(args, "--mode", pick(s.r, "update", "upsert"), "--set", `history=replace(history, ".", "j.")`)

	for night := 0; s.goesOn(night); night++ {
		j := s.newJob(s.size, args...)
		j.query = true
		for _, r := range s.withApplication(func() history { return s.complete(j) }).receipts {
			if r.Rejected+r.Filtered+r.Unchanged > 0 || r.Read != r.Resumed+r.Written+r.Unmatched {
				s.t.Fatalf("%s: a receipt is %+v", s.table, r)
			}
			if strings.Contains(strings.Join(r.Notes, "\n"), "read again") {
				s.counts.add(rareCounts, "a backfill read changed rows again", 1)
			}
		}
		// A job that is run again after it has finished makes another pass.
		s.compareHistories(s.total(s.t, j, finishedRuns))
		s.matched(j, s.size)
	}
}

// withApplication runs a job beside the application.
func (s *story) withApplication(job func() history) history {
	var application sync.WaitGroup
	defer application.Wait()
	ended := make(chan struct{})
	defer close(ended)
	// It comes back to the same rows, so that some change again while they are being done again.
	ids := slices.Repeat(s.r.Perm(s.size)[:min(s.size/2, 2000)], maxTouches)
	shuffle(s.r, ids)
	application.Go(func() {
		for i, id := range ids {
			select {
			case <-ended:
				return
			case <-time.After(touchEvery * time.Duration(1+1000/len(ids))):
			}
			statements := []string{
				"UPDATE %s SET history = REPLACE(history, '.', 'a.'), touches = touches + 1 WHERE id = %d",
			}
			if i%20 == 0 {
				statements = []string{
					"DELETE FROM %s WHERE id = %d",
					"INSERT INTO deleted_%[1]s SELECT %[2]d WHERE NOT EXISTS (SELECT 1 FROM deleted_%[1]s WHERE id = " +
						"%[2]d)",
				}
			}
			s.touch(id, statements)
		}
	})
	return job()
}

// touch runs one transaction of the application. One that fails, as on a frozen writer's lock, leaves no trace.
func (s *story) touch(id int, statements []string) {
	s.steady.RLock()
	defer s.steady.RUnlock()
	tx, err := s.db.Begin()
	if err != nil {
		return
	}
	defer tx.Rollback()
	for _, statement := range statements {
		if _, err := tx.Exec(fmt.Sprintf(statement, s.table, id)); err != nil {
			return
		}
	}
	_ = tx.Commit() // the table shows whether it did
}

// compareHistories checks that each row is deleted, or has every update of the application and one of each pass.
func (s *story) compareHistories(passes int) {
	if back := s.rows(s.t, fmt.Sprintf("SELECT id FROM %s JOIN deleted_%[1]s USING (id)", s.table)); len(back) > 0 {
		s.t.Fatalf("%s has deleted rows again: %v", s.table, back)
	}
	rows := s.rows(s.t, "SELECT id, history, touches FROM "+s.table)
	if deleted := len(s.rows(s.t, "SELECT id FROM deleted_"+s.table)); len(rows)+deleted != s.size {
		s.t.Fatalf("%s has %d rows, with %d of %d deleted", s.table, len(rows), deleted, s.size)
	}
	for _, row := range rows {
		if strconv.Itoa(strings.Count(row[1], "a")) != row[2] || strings.Count(row[1], "j") != passes {
			s.t.Fatalf("%s: row %s has the history %q after %s updates and %d passes",
				s.table, row[0], row[1], row[2], passes)
		}
	}
}
