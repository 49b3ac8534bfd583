//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// shownDifferences is how many a failure lists.
const shownDifferences = 12

// compare fails unless two lists hold the same lines equally often.
func compare(t testkit.TB, what string, got, want []string) {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) == 0 {
		return
	}
	var shown strings.Builder
	for _, line := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), shownDifferences)] {
		fmt.Fprintf(&shown, "\n  %+d  %s", surplus[line], line)
	}
	t.Fatalf("%s: %d, and the model has %d; %d differ (+ is a surplus, - is missing):%s", what, len(got), len(want),
		len(surplus), &shown)
}

func (s *story) compareRows(query string, want []string) {
	var got []string
	for _, row := range s.rows(s.t, query) {
		got = append(got, strings.Join(row, "|"))
	}
	compare(s.t, "rows of "+query, got, want)
}

// priceText is SQL for the price with two decimals.
func (s *story) priceText() string {
	if s.database == testkit.SQLite {
		return "iif(price IS NULL, NULL, printf('%.2f', price))"
	}
	return "price"
}

type reject struct {
	Source, Text string
	Line         int
}

// storedRejects returns what `streamer rejects` lists for a job.
func (s *story) storedRejects(filter string) (rejects []reject) {
	s.steady.RLock()
	defer s.steady.RUnlock()
	for line := range strings.Lines(s.shell.Run("streamer", "rejects", filter, "--json", "--db",
		s.db.URL).Expect(0).Stdout()) {
		var r reject
		must(s.t, json.Unmarshal([]byte(line), &r))
		rejects = append(rejects, r)
	}
	return rejects
}

// compareRejects knows a query's rejects by their line alone. An optional one may come once.
func (s *story) compareRejects(j *job, want []string, optional map[string]bool) {
	var got []string
	for _, r := range s.storedRejects(j.target) {
		if j.query {
			r.Source, r.Text = "", ""
		}
		if at := place(r.Source, r.Line, r.Text); optional[at] {
			delete(optional, at)
		} else {
			got = append(got, at)
		}
	}
	compare(s.t, "rejects of "+s.table, got, want)
}

func place(source string, line int, text string) string {
	return fmt.Sprintf("%s:%06d %s", source, line, text)
}

// compareReceipts checks each receipt, also of a run that stopped, against what the model did with
// the very records that the run committed. earlier is how many of them earlier nights landed.
func (s *story) compareReceipts(h history, passes []pass, earlier int64) {
	for _, got := range h.receipts {
		var wanted []outcome
		fits := func(p pass) bool {
			records := int64(len(p.outcomes))
			if got.Resumed > got.Read || got.Read > records {
				return false
			}
			want := p.expect(got.Resumed, got.Read)
			wanted = append(wanted, want)
			if got.State == "done" && (got.Read != records || got.Resumed < earlier) {
				return false
			}
			if got.State == "done" && !p.carries(got.StoredRejects-got.Rejected, earlier, got.Resumed) {
				return false
			}
			// Several runs may each have done a part of the deleting, or the whole of it again.
			return want.allows(got.Counts) && (h.runs > 1 || got.Resumed == earlier && got.Deleted == p.deleted)
		}
		if !slices.ContainsFunc(passes, fits) {
			s.t.Fatalf("a receipt of %s is %+v; the model has %d records, %d of them earlier, %d deleted, and %+v",
				s.table, got, len(passes[0].outcomes), earlier, passes[0].deleted, wanted)
		}
	}
}

// carries reports whether a finished run may answer for so many rejects besides its own: for all those of the
// stopped runs that it resumed and, if it had nothing new, for those of an earlier night.
func (p pass) carries(rejects, earlier, resumed int64) bool {
	all := p.expect(0, resumed)
	return rejects >= p.expect(earlier, resumed).rejected && rejects <= all.rejected+all.optional
}

// sortedRows is the size from which a plan may be written in key order.
const sortedRows = 20_000

// expect sums up the records between two places in the order of writing. A plan has those first
// that workers rejected, then the filtered ones, and then the rows.
func (p pass) expect(from, to int64) (total outcome) {
	outcomes := slices.Clone(p.outcomes)
	rank := func(o outcome) int {
		return slices.Index([]bool{o.early, o.filtered > 0, true}, true)
	}
	if p.planned {
		slices.SortStableFunc(outcomes, func(a, b outcome) int { return rank(a) - rank(b) })
	}
	// The model does not know the table's order, and so not which rows a part of a sorted plan has.
	unknown := p.planned && len(outcomes) >= sortedRows && to-from < int64(len(outcomes))
	for _, o := range outcomes[from:to] {
		if o.optional > 0 || unknown && rank(o) == 2 {
			total.optional++
			continue
		}
		total.filtered += o.filtered
		total.rejected += o.rejected
		total.written += o.written
		total.unchanged += o.unchanged
		total.unmatched += o.unmatched
	}
	return total
}

// allows reports whether counts are the outcome's, with each optional record added to one of them.
func (o outcome) allows(c testkit.Counts) bool {
	more := []int64{c.Rejected - o.rejected, c.Written - o.written, c.Unchanged - o.unchanged,
		c.Unmatched - o.unmatched}
	return c.Filtered == o.filtered && slices.Min(more) >= 0 && more[0]+more[1]+more[2]+more[3] == o.optional
}
