package column_test

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/testkit"
)

func TestCellsLandWithoutWarningsAndReadBackEqual(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		var declarations, types []string
		for declared := range examples {
			declarations = append(declarations, fmt.Sprintf("c%d %s NULL", len(types), declared))
			types = append(types, declared)
		}
		db.Run(t, "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, "+strings.Join(declarations,
			", ")+") CHARSET utf8mb4")
		tx, err := db.BeginTx(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer tx.Rollback()
		if _, err := tx.Exec("SET time_zone = '+00:00', sql_mode = ''"); err != nil {
			t.Fatal(err)
		}
		for i, declared := range types {
			typ := parseType(declared)
			var cells []string
			for _, e := range append(slices.Concat(examples[declared]...), randomFloats(typ)...) {
				if cell, isNull, err := typ.Cell(nil, e.record(), e.spelling); err == nil && !isNull {
					cells = append(cells, string(cell))
				}
			}
			if len(cells) == 0 {
				continue
			}
			for j, got := range roundTrip(t, tx, fmt.Sprint("c", i), typ, cells) {
				if got != cells[j] {
					t.Errorf("%s: %q came back as %q", declared, cells[j], got)
				}
			}
		}
	})
}

func randomFloats(t column.Type) (all []example) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < 300 && t.Kind == column.Float; i++ {
		f := random.NormFloat64() * math.Pow10(random.IntN(50)-25)
		all = append(all, example{value: strconv.FormatFloat(f, 'e', random.IntN(17)-1, t.Bits), kind: record.Number})
	}
	return all
}

// roundTrip inserts cells into one column, and returns them as the server gives them back.
func roundTrip(t *testing.T, tx *sql.Tx, name string, typ column.Type, cells []string) (back []string) {
	form, read := "CONVERT(X'%x' USING utf8mb4)", "CONCAT("+name+")"
	switch typ.Kind {
	case column.Binary, column.Geometry:
		form, read = "X'%x'", name
	case column.Bit:
		form, read = "%s", "CONCAT("+name+" + 0)"
	case column.Float:
		read = name + " + 0e0" // a FLOAT's own text has too few digits
	default:
	}
	values := make([]string, len(cells))
	for i, cell := range cells {
		values[i] = "(" + fmt.Sprintf(form, cell) + ")"
	}
	if _, err := tx.Exec("INSERT INTO t (" + name + ") VALUES " + strings.Join(values, ", ")); err != nil {
		t.Fatalf("%+v: %v", typ, err)
	}
	var level, code, message string
	if tx.QueryRow("SHOW WARNINGS").Scan(&level, &code, &message) == nil {
		t.Errorf("%+v: %s", typ, message)
	}
	rows, err := tx.Query("SELECT " + read + " FROM t WHERE " + name + " IS NOT NULL ORDER BY id")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			t.Fatal(err)
		}
		if f, err := strconv.ParseFloat(text, 64); err == nil && typ.Kind == column.Float {
			text = string(column.AppendFloat(nil, f)) // each server, and the driver, has its own layout
		}
		back = append(back, text)
	}
	if rows.Err() != nil || len(back) != len(cells) {
		t.Fatalf("%+v: %d of %d cells came back: %v", typ, len(back), len(cells), rows.Err())
	}
	return back
}
