package db_test

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// written is a table t, whose key is its first column, in a transaction.
type written struct {
	*testing.T
	*db.Statement
	db    *db.DB
	table *db.Table
}

func newWritten(t *testing.T, d testkit.Database) written {
	ctx, database := t.Context(), connected(t, d)
	described, err := database.Describe(ctx, db.Name{Table: "t"})
	must(t, err)
	table := &db.Table{
		Name: database.Quote("t"), Columns: described.Columns, Storage: described.Storage, Version: -1,
		Contested: make([]bool, len(described.Columns)),
	}
	for _, c := range table.Columns {
		table.Quoted = append(table.Quoted, database.Quote(c.Name))
	}
	primary := described.Unique[0]
	table.Key = db.Key{Name: database.Quote(primary.Name), Columns: []int{0}, Terms: table.Quoted[:1]}
	if primary.Collations != nil {
		table.Key.Collations = map[int]string{0: primary.Collations[0]}
	}
	database.Adapt(table)
	return written{T: t, Statement: begin(t, database, "DELETE FROM t WHERE 1 = 0").Statement(), db: database,
		table: table}
}

// rowsOf makes a row of each text, whose cells are parted by |.
func rowsOf(texts ...string) (rows []row.Cells) {
	for _, text := range texts {
		var cells row.Cells
		for value := range strings.SplitSeq(text, "|") {
			cell := row.Cell{State: row.Present, Data: []byte(value)}
			if value == "NULL" {
				cell = row.Cell{State: row.Null}
			}
			cells = cells.Append(cell)
		}
		rows = append(rows, cells)
	}
	return rows
}

func (w written) write(texts ...string) db.Write {
	all := make([]int, len(w.table.Columns))
	for at := range all {
		all[at] = at
	}
	return db.Write{Table: w.table, Columns: all, Rows: rowsOf(texts...)}
}

// want reads the table through its Readers, in the order of its key.
func (w written) want(texts ...string) {
	w.Helper()
	w.Start(w.table, "SELECT ")
	for at, r := range w.table.Readers {
		w.Between(at, ",")
		w.Add(r.SQL)
	}
	w.Add(" FROM ")
	w.By(&w.table.Key)
	w.Add(" ORDER BY ", w.table.Quoted[0])
	var got []row.Cells
	must(w.T, w.Read(w.Context(), func(values []driver.Value) {
		var cells row.Cells
		for at, r := range w.table.Readers {
			cells = cells.Append(r.Decode(&w.table.Columns[at].Type, values[at], nil))
		}
		got = append(got, cells)
	}))
	if want := rowsOf(texts...); !reflect.DeepEqual(got, want) {
		w.Fatalf("got %.300q, want %.300q", got, want)
	}
}

// The tests of package target write many more kinds of value.
func TestADesignedTableGivesBackWhatWasWritten(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		wanted := db.NewTable{Name: db.Name{Table: "t"}, Key: []int{0}, Guessed: true}
		for i, declared := range []string{"bigint", "decimal(40,2)", "varchar(20)", "double", "timestamp(3)", "blob"} {
			c := column.Column{Name: fmt.Sprint("c`\"?", i), Type: db.ParseType(declared), Nullable: i > 0}
			wanted.Columns = append(wanted.Columns, c)
		}
		statement, _, err := connected(t, d).Design(t.Context(), wanted)
		must(t, err)
		d.Run(t, statement, statement)
		w := newWritten(t, d)
		const values = "%d|123456789012345678901234567890.10|007 '?\\\t🙂|0.30000000000000004|2026-03-29 " +
			"02:30:00.120|\x00\xFF"
		var before, after []string
		for id := range 300 {
			before, after = append(before, fmt.Sprintf(values, id)), append(after, fmt.Sprint(id, "|NULL|x|NULL|NULL|"))
		}
		for _, some := range [][]string{before[:2], before[2:]} { // the bulk path may be another
			_, err = w.db.Insert(t.Context(), w.Statement, w.write(some...))
			must(t, err)
		}
		w.want(before...)
		for _, upsert := range []bool{false, true} {
			update := w.write(after...)
			update.Stored, update.MayUpsert = rowsOf(before...), upsert
			must(t, w.db.Update(t.Context(), w.Statement, update))
			w.want(after...)
			before, after = after, before
		}
	})
}

func TestARefusedRowIsCountedOrFailsItsWrite(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT CHECK (n > 0))")
		ctx, w := t.Context(), newWritten(t, d)
		for _, onRefusal := range []db.OnRefusal{db.Fail, db.Skip} {
			must(t, w.Tx.Save(ctx))
			insert := w.write("1|1", "2|0", "3|1")
			insert.OnRefusal = onRefusal
			skipped, err := w.db.Insert(ctx, w.Statement, insert)
			switch err := w.Tx.Undo(ctx, err); {
			case db.IsReject(err):
				w.want()
			case err == nil && onRefusal == db.Skip && skipped == 1:
				w.want("1|1", "3|1")
			default:
				t.Fatalf("%d skipped: %v", skipped, err)
			}
		}
	})
}

func TestWeightsAreEqualWhereKeysAre(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		collation := "utf8mb4_general_ci"
		if d.Kind == testkit.SQLite {
			collation = "NOCASE"
		}
		d.Run(t, "CREATE TABLE t (k VARCHAR(9) COLLATE "+collation+" PRIMARY KEY)")
		ctx, w := t.Context(), newWritten(t, d)
		weighted, padded, err := w.db.Collation(ctx, w.Statement, w.table, &w.table.Key, 0)
		must(t, err)
		seen := map[string]bool{}
		for _, key := range []string{"e", "E", "é", "e ", "f", "'"} {
			text := key
			if padded {
				text = strings.TrimRight(key, " ")
			}
			weight, err := w.db.Weigh(ctx, w.Statement, w.table, 0, []row.Cells{row.Cells(text)})
			must(t, err)
			err = w.Tx.Try(ctx, func() error {
				_, err := w.db.Insert(ctx, w.Statement, w.write(key))
				return err
			})
			if !weighted || db.IsDuplicate(err) != seen[string(weight)] {
				t.Errorf("%q weighs %x: %v", key, weight, err)
			}
			seen[string(weight)] = true
		}
	})
}

func TestAnUpserterKeepsTheVersionRule(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, version BIGINT, n INT)",
			"INSERT INTO t VALUES (1, 10, 0), (2, 10, 0), (3, 10, 0), (4, NULL, 0)")
		w := newWritten(t, d)
		upserter, upserts := w.db.Dialect.(db.Upserter)
		if upserts != (d.Kind != testkit.SQLite) {
			t.Fatalf("upserts is %t", upserts)
		}
		if !upserts {
			return
		}
		w.table.Version = 1
		stale, err := upserter.Merge(t.Context(), w.Statement, w.write("1|9|1", "2|10|1", "3|11|1", "4|-1|1", "5|1|1"))
		if err != nil || stale != 2 {
			t.Fatalf("%d stale: %v", stale, err)
		}
		w.want("1|10|0", "2|10|0", "3|11|1", "4|-1|1", "5|1|1")
		for i, c := range []struct {
			second string
			want   bool
		}{{"2|1|1", true}, {"2|1|1", false}, {"9|1|1", false}} {
			first := fmt.Sprint("1|1|", i)
			if got, err := upserter.Overwrite(t.Context(), w.Statement, w.write(first, c.second)); got != c.want {
				t.Errorf("%s: got %t, %v", c.second, got, err)
			}
		}
	})
}

func TestAQueryIsDescribedAndPagedByItsFields(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT, name VARCHAR(9))", "INSERT INTO t VALUES (2, 'b'), (NULL, 'c'), (1, 'a')")
		ctx, database := t.Context(), open(t, db.Options{URL: d.URL, ReadOnly: true})
		_, err := database.Server(ctx)
		must(t, err)
		s := &db.Session{DB: database}
		defer s.Close()
		_, err = database.Fields(ctx, s, "SELECT id, name AS id FROM t", nil)
		if repeated, ok := errors.AsType[*db.RepeatedError](err); !ok || repeated.Name != "id" {
			t.Errorf("two of one name: %v", err)
		}
		fields, err := database.Fields(ctx, s, "SELECT id, name FROM t WHERE name <> ?", []driver.Value{"x"})
		if err != nil || len(fields) != 2 || fields[0].Type.Kind != column.Integer ||
			fields[1].Type.Kind != column.Text {
			t.Fatalf("got %+v, %v", fields, err)
		}
		past, _ := database.Compare(&fields[0], "id", ">", record.Value{Kind: record.Number, Data: []byte("1")})
		query, names := "SELECT name FROM t WHERE id IS NULL OR "+past+" ORDER BY id"+database.NullsFirst, ""
		must(t, s.Query(ctx, query, []driver.Value{int64(1)}, func(rows driver.Rows) error {
			for name := make([]driver.Value, 1); rows.Next(name) == nil; {
				names += fmt.Sprintf("%s", name[0])
			}
			return nil
		}))
		// Paging relies on NULL sorting first.
		if warning, err := database.CheckResult(ctx, s, query); names != "cb" || warning != "" || err != nil {
			t.Errorf("got %q, %q, %v", names, warning, err)
		}
	})
}
