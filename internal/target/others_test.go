package target

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// shopSchema makes tables that can refuse a record at each step. The parts' codes are unique across parents.
func shopSchema(t *testing.T, d testkit.Database) {
	id := "id INT AUTO_INCREMENT PRIMARY KEY"
	if d.Kind == testkit.SQLite {
		id = "id INTEGER PRIMARY KEY"
	}
	for _, table := range []string{"parts", "tiers", "offers", "brands", "units"} {
		d.Run(t, "DROP TABLE IF EXISTS "+table)
	}
	d.Run(t, "CREATE TABLE brands ("+id+", name "+caseless(d)+" NOT NULL UNIQUE, CHECK (name <> 'b13'))",
		"CREATE TABLE units (id INT PRIMARY KEY, name "+caseless(d)+")",
		"INSERT INTO units VALUES (1, 'u0'), (2, 'u1'), (3, 'u2'), (4, 'u3'), (5, 'u4'), (6, 'u5'), (7, 'U5')",
		"CREATE TABLE offers ("+id+", sku "+caseless(d)+" NOT NULL UNIQUE, brand INT, unit INT, n INT, CHECK (n "+
			"<> 9), "+
			"FOREIGN KEY (brand) REFERENCES brands (id))",
		"CREATE TABLE tiers ("+id+", offer INT NOT NULL, qty INT NOT NULL, brand INT, n INT, UNIQUE (offer, qty), "+
			"CHECK (n <> 19), FOREIGN KEY (offer) REFERENCES offers (id))",
		"CREATE TABLE parts (offer INT NOT NULL, code INT PRIMARY KEY, FOREIGN KEY (offer) REFERENCES offers (id))")
}

func randomOffers(random *rand.Rand, n int) []row.Row {
	word := func(prefix string, n int) string {
		if random.IntN(4) == 0 {
			prefix = strings.ToUpper(prefix)
		}
		return fmt.Sprint(prefix, random.IntN(n))
	}
	list := func(element func(i int) row.Cells) (cell row.Cell) {
		if random.IntN(5) > 0 {
			cell.State = row.Present
		}
		for _, i := range random.Perm(4)[:random.IntN(3)] {
			cell.Data = row.List(cell.Data).Append(element(i))
		}
		return cell
	}
	rows := make([]row.Row, n)
	for i := range rows {
		unit := word("u", 5)
		if random.IntN(8) == 0 {
			unit = word("u", 7)
		}
		cells := cellsOf(absent, word("s", 30), word("b", 60), unit, word("", 10))
		cells = cells.Append(list(func(i int) row.Cells {
			return cellsOf(absent, absent, fmt.Sprint(i), word("b", 90), word("", 20))
		}))
		cells = cells.Append(list(func(i int) row.Cells { return cellsOf(absent, fmt.Sprint(4*random.IntN(25)+i)) }))
		rows[i] = row.Row{Source: "in", Line: int64(i + 1), Cells: cells}
	}
	return rows
}

func TestLookupsAndChildrenAreAsIfSerial(t *testing.T) {
	brand := job.Lookup{Column: "brand", Table: "brands", Match: "name", Create: true}
	spec := job.Target{
		Table: "offers", Key: []string{"sku"},
		Lookups:  []job.Lookup{brand, {Column: "unit", Table: "units", Match: "name"}},
		Children: []job.Child{{Table: "tiers", Lookups: []job.Lookup{brand}}, {Table: "parts"}},
	}
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		for seed, mode := range []job.Mode{job.Upsert, job.Upsert, job.Update, job.Append} {
			rows := randomOffers(rand.New(rand.NewPCG(uint64(seed), 1)), 120)
			end := func(batch int) (state []any) {
				shopSchema(t, d)
				d.Run(t,
					"INSERT INTO offers (sku) VALUES ('s1'), ('s2'), ('s3'), ('S4'), ('s5'), ('s6'), ('s7'), ('s8')")
				spec := spec
				spec.Mode = mode
				out := newRun(t, d, spec).writeAll(slices.Collect(slices.Chunk(rows, batch)), 3)
				var rejected []int64
				for _, r := range out.Rejects {
					rejected = append(rejected, r.Line)
				}
				slices.Sort(rejected)
				if out.Created == 0 || out.Written == 0 || len(rejected) == 0 {
					t.Fatalf("%s tried too little: %+v", mode, out)
				}
				return []any{
					out.Counts, rejected, d.Rows(t, "SELECT name FROM brands ORDER BY name"),
					d.Rows(t, "SELECT sku, name, unit, n FROM offers LEFT JOIN brands b ON b.id = brand ORDER BY sku"),
					d.Rows(t, `SELECT sku, qty, name, t.n FROM tiers t JOIN offers o ON o.id = offer
						JOIN brands b ON b.id = t.brand ORDER BY sku, qty`),
					d.Rows(t, "SELECT code, sku FROM parts JOIN offers ON id = offer ORDER BY code"),
				}
			}
			serial := end(1)
			for _, batch := range []int{9, 120} {
				for i, got := range end(batch) {
					if !reflect.DeepEqual(got, serial[i]) {
						t.Errorf("%s, seed %d, batches of %d:\n got %+v\nwant %+v", mode, seed, batch, got, serial[i])
					}
				}
			}
		}
	})
}
