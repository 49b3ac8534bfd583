package column_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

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
			for _, s := range []record.Spelling{{}, point, comma, anyCurrency} {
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
		for _, s := range []record.Spelling{{}, point, comma, anyCurrency} {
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

// FuzzPadding checks that a space before a number or a date changes nothing, though it takes the
// value past every shortcut. It also checks Chars.
func FuzzPadding(f *testing.F) {
	addExamples(f)
	types := []column.Type{
		{Kind: column.Decimal, Precision: 6, Scale: 3}, {Kind: column.Decimal, Precision: 2,
			Scale: 2}, {Kind: column.Decimal, Precision: 4},
		{Kind: column.Integer, Bits: 16}, {Kind: column.Date},
	}
	f.Fuzz(func(t *testing.T, text string) {
		if chars := column.Chars([]byte(text)); utf8.ValidString(text) != (chars >= 0) || chars >= 0 &&
			chars != utf8.RuneCountInString(text) {
			t.Fatalf("%q has %d characters", text, chars)
		}
		if len(text) > 30 { // padding is bounded
			return
		}
		bare, padded := record.Value{Kind: record.Text, Data: []byte(text)}, record.Value{Kind: record.Text,
			Data: []byte(" " + text)}
		if a, b := column.Inspect(bare.Data), column.Inspect(padded.Data); a != b {
			t.Errorf("%q looks like %+v, and padded like %+v", text, a, b)
		}
		for _, typ := range types {
			for _, s := range []record.Spelling{{}, point, comma, anyCurrency} {
				a, _, errA := typ.Cell(nil, bare, s)
				b, _, errB := typ.Cell(nil, padded, s)
				if !bytes.Equal(a, b) {
					t.Errorf("%+v, %+v: %q gave %q, %v, and padded %q, %v", typ, s, text, a, errA, b, errB)
				}
			}
		}
	})
}

// FuzzDate checks that any moment, in each of several spellings, is read as meant.
func FuzzDate(f *testing.F) {
	layouts := []string{
		time.RFC3339, time.RFC1123Z, "2.1.2006 15:04:05 -07:00", "1/2/06 3:04:05 PM -0700", "Monday, January 2, " +
			"2006 3:04:05pm Z07:00", "20060102T150405Z0700",
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		f.Add(random.Uint32(), random.Uint32())
	}
	f.Fuzz(func(t *testing.T, seconds, choice uint32) {
		meant := time.Unix(int64(seconds)%3e9+1e5, 0).In(time.FixedZone("", (int(choice%49)-24)*1800))
		for _, layout := range layouts {
			s := comma
			if strings.HasPrefix(layout, "1/") {
				s = point
			}
			if got, err := column.Moment(example{value: meant.Format(layout)}.record(), s); err != nil ||
				!got.Equal(meant) {
				t.Fatalf("%q became %v, %v", meant.Format(layout), got, err)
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
		e := example{value: fmt.Sprintf(form, grouped+marks[1]+cents), spelling: anyCurrency}
		if got := outcome(column.Type{Kind: column.Decimal, Precision: 30, Scale: 2}, e); got != "-"+whole+"."+cents {
			t.Fatalf("%q became %q", e.value, got)
		}
	}
}

func TestVectorsSurviveAsJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 5000 {
		cell := binary.LittleEndian.AppendUint64(nil, random.Uint64())
		v := column.VectorValue(nil, cell)
		again, _, err := parseType("vector(2)").Cell(nil, v, record.Spelling{})
		if finite := v.Kind == record.JSON; finite != (err == nil) || finite && !bytes.Equal(again, cell) {
			t.Fatalf("%x gave %q, and that gave %x, %v", cell, v.Data, again, err)
		}
	}
}
