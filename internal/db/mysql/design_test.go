package mysql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/target"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// seenText is a column as a survey of text gives it.
func seenText(longest int64, ascii bool) column.Column {
	return column.Column{
		Type: column.Type{Kind: column.Text, Chars: max(255, 2*longest)}, Nullable: true,
		Seen: &column.Extent{Longest: longest, ASCII: ascii},
	}
}

func declaredText(chars int64) column.Column {
	return column.Column{Type: column.Type{Kind: column.Text, Chars: chars}, Nullable: true}
}

// nameColumns names columns c0, c1 and so on, and returns the target whose key is the first of them.
func nameColumns(table string, columns []column.Column, keys int) job.Target {
	spec := job.Target{Table: table, Mode: job.Append}
	for i := range columns {
		columns[i].Name = fmt.Sprint("c", i)
		if i < keys {
			spec.Key = append(spec.Key, columns[i].Name)
		}
	}
	return spec
}

func TestColumnsKeepAllTheRoomThatFits(t *testing.T) {
	times := func(n int, c column.Column) []column.Column { return slices.Repeat([]column.Column{c}, n) }
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		database := open(t, db.Options{URL: d.URL})
		for i, c := range []struct {
			columns []column.Column
			keys    int
			want    string // of the last column, or in the error
		}{
			{times(60, seenText(9, true)), 1, "VARCHAR(255)"},
			{times(190, seenText(20, false)), 0, "VARCHAR(64)"},
			{times(190, seenText(40, false)), 0, "TEXT"},
			{times(220, seenText(4, true)), 0, "VARCHAR(8)"},
			{times(300, seenText(9, true)), 1, "VARCHAR(18) COLLATE latin1_swedish_ci"},
			{times(1000, seenText(4, true)), 0, "VARCHAR(4) COLLATE latin1_swedish_ci"},
			{times(500, seenText(50, true)), 0, "cannot hold so many columns"},
			{times(8, seenText(90, true)), 8, "VARCHAR(96) COLLATE"},
			{times(1, seenText(769, true)), 1, "too long for an index"},
			{times(3, declaredText(300)), 3, "VARCHAR(256) COLLATE"},
			{[]column.Column{declaredText(0), declaredText(700)}, 2, "VARCHAR(700) COLLATE"},
		} {
			created, err := target.Create(t.Context(), database, nameColumns(fmt.Sprint("t", i), c.columns, c.keys),
				c.columns, false)
			_, last, _ := strings.Cut(created.DDL, fmt.Sprintf("`c%d` ", len(c.columns)-1))
			if !strings.HasPrefix(last, c.want) && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("table %d: got %.50q, %v, want %s", i, last, err, c.want)
			}
		}
	})
}

// The widest table that the design believes to fit is one that the server creates, and fills.
func TestRowsThatFitByTheDesignFitTheServer(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		database, random := open(t, db.Options{URL: d.URL}), rand.New(rand.NewPCG(1, 2))
		for round := range 6 {
			key, columns, values := []int{0}, []column.Column{declaredText(20)}, []string{"k"}
			for range 1000 {
				size := 1 + random.Int64N(int64(4<<round))
				c, value := seenText(size, true), strings.Repeat("x", int(size))
				switch random.IntN(4) {
				case 0:
					c, value = declaredText(size), strings.Repeat("🙂", int(size))
				case 1:
					c, value = column.Column{Type: column.Type{Kind: column.Integer, Bits: 64}}, "1"
				}
				columns, values = append(columns, c), append(values, value)
			}
			most := sort.Search(len(columns), func(last int) bool { return !spill(fitRow(columns[:last+1], key), key) })
			columns, values = columns[:most], values[:most]
			spec := nameColumns(fmt.Sprint("t", round), columns, 1)
			if _, err := target.Create(t.Context(), database, spec, columns, false); err != nil {
				t.Fatalf("%d columns: %v", len(columns), err)
			}
			d.Run(t, "INSERT INTO "+spec.Table+" VALUES ('"+strings.Join(values, "', '")+"')")
		}
	})
}

func TestACreatedTimestampDoesNotOverwriteItself(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		columns := []column.Column{
			{Name: "first", Type: column.Type{Kind: column.Timestamp}},
			{Name: "second", Type: column.Type{Kind: column.Timestamp, Scale: 3}},
			{Name: "n", Type: column.Type{Kind: column.Integer, Bits: 32}},
		}
		created, err := target.Create(t.Context(), open(t, db.Options{URL: d.URL}),
			job.Target{Table: "t", Mode: job.Append}, columns, true)
		if err != nil {
			t.Fatal(err)
		}
		d.SetMaxOpenConns(1)
		d.Run(t, "SET explicit_defaults_for_timestamp = 0", created.DDL, "ALTER TABLE t ADD m INT",
			"CREATE TABLE u LIKE t")
		for _, table := range []string{"t", "u"} {
			d.Run(t, "INSERT INTO "+table+" VALUES ('2020-01-02', '2020-01-03', 1, 1)", "UPDATE "+table+" SET n = 2")
			if got := d.Value(t,
				"SELECT CONCAT(DATE(first), DATE(second)) FROM "+table); got != "2020-01-022020-01-03" {
				t.Errorf("%s has %s", table, got)
			}
		}
	})
}
