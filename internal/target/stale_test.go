package target

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// countingFence notes how many statements its connection had run by the commit.
type countingFence struct {
	fence
	statements *int
}

func (f countingFence) Seal(ctx context.Context, tx *db.Tx, out Outcome) error {
	var name string
	if err := tx.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Questions'").Scan(&name, f.statements); err != nil {
		return err
	}
	return f.fence.Seal(ctx, tx, out)
}

func TestKeysThatAnotherJobCommitsMeanwhileTakeFewStatements(t *testing.T) {
	t.Parallel()
	const n = 1000
	for _, kind := range []string{testkit.MySQL, testkit.MariaDB} {
		for _, check := range []string{"", " CHECK (v > 0)"} {
			t.Run(kind+check, func(t *testing.T) {
				t.Parallel()
				d := testkit.NewDatabase(t, kind)
				d.Run(t, "CREATE TABLE t (k INT PRIMARY KEY, v INT"+check+")")
				var ours, theirs []string
				for i := range n {
					ours, theirs = append(ours, fmt.Sprintf("%d|2", i)), append(theirs, fmt.Sprintf("(%d, 1)", i))
				}
				r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
				other, err := d.BeginTx(t.Context(), nil)
				if err == nil {
					_, err = other.Exec("INSERT INTO t VALUES " + strings.Join(theirs, ","))
				}
				if err != nil {
					t.Fatal(err)
				}
				statements, written := 0, make(chan error)
				counting := countingFence{fence{r, 1}, &statements}
				go func() { written <- r.Write(t.Context(), 1, rowsOf(ours...), counting) }()
				testkit.Eventually(t, "the batch to wait for the keys", func() bool {
					return len(d.Rows(t, `SELECT 1 FROM information_schema.processlist
						WHERE db = DATABASE() AND (info LIKE 'INSERT%' OR info LIKE 'LOAD%')`)) > 0
				})
				if err := other.Commit(); err != nil {
					t.Fatal(err)
				}
				if err := <-written; err != nil || statements > n/5 {
					t.Fatalf("got %v after %d statements", err, statements)
				}
				wantOutcome(t, r.outcomes[1], n, 0, 0)
				wantRows(t, d, "SELECT COUNT(*) FROM t WHERE v = 2", fmt.Sprint(n))
			})
		}
	}
}
