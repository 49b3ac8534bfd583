package db_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

func TestADefaultIsKnownUnlessItIsComputed(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, `CREATE TABLE t (id INT PRIMARY KEY, a BOOLEAN DEFAULT TRUE, b INT DEFAULT -1,
			c VARCHAR(9) DEFAULT 'it''s', d VARCHAR(9) DEFAULT '', e DATE DEFAULT '9999-12-31',
			f VARCHAR(9) DEFAULT 'NULL', g VARCHAR(9) DEFAULT NULL, h TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP)`)
		described, err := connected(t, d).Describe(t.Context(), db.Name{Table: "t"})
		must(t, err)
		var got []string
		for at, s := range described.Storage {
			if s.FixedDefault {
				got = append(got, described.Columns[at].Name+"="+s.Default)
			}
		}
		if want := []string{"a=1", "b=-1", "c=it's", "d=", "e=9999-12-31", "f=NULL"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestReferrersSayWhatFollowsADelete(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		for name, rule := range map[string]string{"a": "CASCADE", "b": "SET NULL", "c": "RESTRICT", "d": "NO ACTION"} {
			d.Run(t, "CREATE TABLE "+name+" (up INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE "+rule+")")
		}
		database := connected(t, d)
		referrers, err := database.Referrers(t.Context(), database, db.Name{Table: "t"})
		must(t, err)
		var got []string
		for _, c := range referrers {
			got = append(got, c.Table.Table+" "+strings.Replace(c.OnDelete, "RESTRICT", "NO ACTION", 1))
		}
		if slices.Sort(got); !slices.Equal(got, []string{"a CASCADE", "b SET NULL", "c NO ACTION", "d NO ACTION"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestANewTableCanNumberItsRows(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		database, name, integer := connected(t, d), db.Name{Table: "t"}, column.Type{Kind: column.Integer}
		statement, _, err := database.Design(t.Context(), db.NewTable{
			Name: name, Key: []int{0}, Unique: [][]int{{1, 0}},
			Columns: []column.Column{{Name: "id", Type: integer, AutoIncrement: true}, {Name: "n", Type: integer}},
		})
		must(t, err)
		d.Run(t, statement, "INSERT INTO t (n) VALUES (7), (7)")
		wantRows(t, d, "SELECT id, n FROM t ORDER BY id", "1|7", "2|7")
		if got, err := database.Describe(t.Context(), name); len(got.Unique) != 2 || !got.Columns[0].AutoIncrement {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
