package sqlite

import (
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/towline/towline/internal/target"

	"github.com/shopspring/decimal"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

// Text that is let into a numeric column of SQLite reads back the same, or as an equal number
// where the column takes any value.
func FuzzAffinity(f *testing.F) {
	for _, seed := range []string{"abc", "007", "12", " 1.50", "1e3", "9007199254740993.0", "-0", "1\x002", "\v1"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	d := testkit.NewDatabase(f, testkit.SQLite)
	d.Run(f, "CREATE TABLE t (id INT PRIMARY KEY, v NUMERIC)")
	f.Fuzz(func(t *testing.T, text string, anything bool) {
		kind := column.Text
		if anything {
			kind = column.Any
		}
		if !utf8.ValidString(text) || altered(kind, db.Storage{Numeric: true}, []byte(text)) {
			return
		}
		var stored any
		if err := d.QueryRowContext(t.Context(), "REPLACE INTO t VALUES (1, ?) RETURNING +v",
			bound(kind, true, []byte(text))).Scan(&stored); err != nil {
			t.Fatal(err)
		}
		got := string(db.Decode(&column.Type{Kind: kind}, stored, nil).Data)
		if got == text {
			return
		}
		number, _ := decimal.NewFromString(got)
		sent, err := decimal.NewFromString(numberIn.FindString(text))
		if !anything || err == nil && (sent.IsZero() != number.IsZero() || !sent.IsZero() && !sent.Equal(number)) {
			t.Fatalf("%q reads back as %q", text, got)
		}
	})
}

var numberIn = regexp.MustCompile(`[-+.\d][-+.\deE]*`)

// A model is copied whatever its name and its index's hold.
func FuzzLikeInSQLite(f *testing.F) {
	f.Add("the model", "one")
	f.Add("a`(b", `" ON /* (`)
	url := testkit.NewDatabase(f, testkit.SQLite).URL
	database, err := Open(url, db.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = database.Close() })
	f.Fuzz(func(t *testing.T, name, index string) {
		model, copied := db.Name{Table: "m" + name}, db.Name{Table: "copied"}
		if db.CheckName(model.Table) != nil || db.CheckName("i"+index) != nil {
			return
		}
		run := func(statements string) {
			if _, err := database.ExecContext(t.Context(), statements); err != nil {
				t.Fatal(err)
			}
		}
		quoted := syntax.SQL(model)
		run("CREATE TABLE " + quoted + " /* ( */ (a, b); CREATE UNIQUE INDEX " + syntax.Quote("i"+index) + " on" +
			quoted + "(b)")
		defer run("DROP TABLE " + quoted + "; DROP TABLE IF EXISTS copied")
		if err := target.CreateLike(t.Context(), database, copied, model.String()); err != nil {
			t.Fatal(err)
		}
		if got, err := database.Describe(t.Context(), copied); err != nil || len(got.Columns) != 2 ||
			len(got.Unique) != 1 {
			t.Fatalf("got %+v: %v", got, err)
		}
	})
}
