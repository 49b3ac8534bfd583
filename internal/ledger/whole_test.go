package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
)

func deleting(mode job.Mode, most string) job.Target {
	spec := into(mode)
	spec.MaxDelete = limit(most)
	return spec
}

// finishTwice finishes as two writers would at once.
func (a *attempt) finishTwice() job.Finished {
	a.Helper()
	var group errgroup.Group
	var finished [2]job.Finished
	for i := range finished {
		group.Go(func() (err error) {
			finished[i], err = a.tryFinish()
			return err
		})
	}
	a.ok(group.Wait())
	a.equal(finished[0], finished[1])
	return finished[0]
}

// leftovers counts the staging and retired tables, and the seen keys.
func (b bench) leftovers() int {
	b.Helper()
	at, err := b.locate(b.Context(), job.Run{Target: appending})
	b.ok(err)
	tables, err := at.swapped.Leftovers(b.Context(), at.db)
	b.ok(err)
	return len(tables) + len(b.sql.Rows(b, "SELECT owner FROM towline_blobs WHERE owner <> '"+reportOwner+"'"))
}

func TestOnlyTheSamePassIsResumed(t *testing.T) {
	eachDialect(t, func(b bench) {
		sync, replace := deleting(job.Sync, "100%"), into(job.Replace)
		b.start(into(job.Upsert), "f").write("f", "a=1")
		b.equal(b.open(sync, "f").marks(), []int{0})
		b.start(sync, "f", "g").write("f", "a=1.")
		b.equal(b.open(sync, "f").marks(), []int{0})
		b.equal(b.open(replace, "f", "g").marks(), []int{0, 0})
		monday := b.open(sync, "f", "g")
		b.equal(monday.marks(), []int{1, 0})

		b.start(sync, "tuesday").write("tuesday", "b=1.").finish()
		b.takenOver(b.Begin(b.Context(), monday.run, monday.request(false)))
		b.equal(b.open(sync, "f", "g").marks(), []int{0, 0})

		b.start(sync, "f").write("f", "b=1")
		b.start(into(job.Upsert), "f").finish()
		b.equal(b.leftovers(), 0)

		b.start(replace, "f").write("f", "c=1")
		b.equal(b.open(appending, "f").marks(), []int{0})
		b.holds("b=1")
	})
}

// TestAsIfSerial runs random nights of upsert, sync and replace against a map, with repeated and
// collation-equal keys, edits by hand, and runs that die.
func TestAsIfSerial(t *testing.T) {
	eachDialect(t, func(b bench) {
		random := rand.New(rand.NewPCG(7, 10))
		model := map[string]string{}
		for range 15 {
			spec := deleting([]job.Mode{job.Upsert, job.Sync, job.Replace}[random.IntN(3)], "100%")
			spec.Key = []string{"k"}
			if spec.Mode != job.Upsert {
				clear(model)
			}
			records := make([]string, 1+random.IntN(9))
			for i := range records {
				key, value := string("abcdefABCDEF"[random.IntN(12)]), fmt.Sprint(random.IntN(3))
				records[i], model[strings.ToLower(key)] = key+"="+value, value
			}
			a := b.open(spec, "f").begin(true)
			for a.records["f"] < int64(len(records)) {
				rest := records[a.records["f"]:]
				a.write("f", strings.Join(rest[:1+random.IntN(min(len(rest), 3))], " "))
				if random.IntN(3) == 0 {
					a = b.start(spec, "f")
				}
			}
			a.finish()
			var want []string
			for _, key := range slices.Sorted(maps.Keys(model)) {
				want = append(want, key+"="+model[key])
			}
			b.holds(strings.Join(want, " "))
			edited, _, _ := strings.Cut(want[random.IntN(len(want))], "=")
			b.sql.Run(b, "UPDATE t SET v = 9 WHERE k = '"+edited+"'")
			model[edited] = "9"
		}
	})
}
