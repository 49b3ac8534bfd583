package column_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

func addExamples(f *testing.F) {
	for _, groups := range examples {
		for _, e := range slices.Concat(groups...) {
			f.Add(e.value)
		}
	}
}

// FuzzCell checks that a cell, read as a query would give it, is the same cell again.
func FuzzCell(f *testing.F) {
	addExamples(f)
	var types []column.Type
	for declared := range examples {
		types = append(types, parseType(declared))
	}
	f.Fuzz(func(t *testing.T, text string) {
		column.Inspect([]byte(text))
		for _, typ := range types {
			for _, s := range []record.Spelling{{}, point, comma} {
				cell, isNull, err := typ.Cell(nil, example{value: text}.record(), s)
				if err != nil || isNull {
					continue
				}
				back := record.Value{Kind: record.Text, Data: cell}
				if typ.Kind == column.Float {
					back.Kind = record.Number
				}
				if again, _, err := typ.Cell(nil, back, point); err != nil || !bytes.Equal(again, cell) {
					t.Errorf("%+v: %q gave %q, and that gave %q, %v", typ, text, cell, again, err)
				}
			}
		}
	})
}

// FuzzDecimal checks cells against exact arithmetic.
func FuzzDecimal(f *testing.F) {
	addExamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range []record.Spelling{{}, point, comma} {
			v := example{value: text}.record()
			number, err := column.Number(nil, v, s)
			if err == nil && !json.Valid(number) {
				t.Fatalf("%q gave %q", text, number)
			}
			cell, isNull, cellErr := column.Type{Kind: column.Decimal, Precision: 30, Scale: 2}.Cell(nil, v, s)
			if cellErr != nil || isNull {
				continue
			}
			meant, ok := new(big.Rat).SetString(string(number))
			if err != nil || !ok {
				t.Fatalf("%q is the cell %q, but no number: %v", text, cell, err)
			}
			stored, _ := new(big.Rat).SetString(string(cell))
			if meant.Abs(meant.Sub(meant, stored)).Cmp(big.NewRat(1, 1e8)) > 0 {
				t.Errorf("%q became %q", text, cell)
			}
		}
	})
}

func TestSpelledNumbersReadAsMeant(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		whole, cents := fmt.Sprint(random.Int64N(1<<random.IntN(60))), fmt.Sprintf("%02d", random.IntN(99)+1)
		marks := [][2]string{{"", "."}, {",", "."}, {".", ","}, {" ", ","}, {"\u202f", ","}, {"'", "."}}[random.IntN(6)]
		grouped := whole
		for i := len(whole) - 3; i > 0; i -= 3 {
			grouped = grouped[:i] + marks[0] + grouped[i:]
		}
		form := []string{"-%s", "%s-", "(%s)", "−%s €", "-$%s", " -%s "}[random.IntN(6)]
		e := example{value: fmt.Sprintf(form, grouped+marks[1]+cents)}
		if got := outcome(column.Type{Kind: column.Decimal, Precision: 30, Scale: 2}, e); got != "-"+whole+"."+cents {
			t.Fatalf("%q became %q", e.value, got)
		}
	}
}

func TestSpelledDatesReadAsMeant(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	layouts := []string{
		time.RFC3339, time.RFC1123Z, "2.1.2006 15:04:05 -07:00", "1/2/06 3:04:05 PM -0700", "Monday, January 2, 2006 3:04:05pm Z07:00", "20060102T150405Z0700",
	}
	for range 5000 {
		meant := time.Unix(random.Int64N(3e9)+1e5, 0).In(time.FixedZone("", (random.IntN(49)-24)*1800))
		layout, s := layouts[random.IntN(len(layouts))], comma
		if strings.HasPrefix(layout, "1/") {
			s = point
		}
		if got, err := column.Moment(example{value: meant.Format(layout)}.record(), s); err != nil || !got.Equal(meant) {
			t.Fatalf("%q became %v, %v", meant.Format(layout), got, err)
		}
	}
}
