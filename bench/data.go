//go:build unix

package main

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// seed fixes every input.
const seed = 20240229

// A dataset is a table's finished rows. Inputs, the floor's pieces and the
// check of a loaded table all come from it. No cell holds a tab, a line end,
// a backslash or a quotation mark.
type dataset struct {
	name    string // of its files; one name, one content
	table   string
	columns []column
	key     string
	indexes []string // beside the primary key
	count   int
	row     func(i int) []string
}

type column struct{ name, sqlType string }

func (c column) numeric() bool { return c.decimal() || strings.HasSuffix(c.sqlType, "INT") }
func (c column) decimal() bool { return c.sqlType == money }

const money = "DECIMAL(10,2)"

func (d dataset) names() []string {
	var names []string
	for _, c := range d.columns {
		names = append(names, c.name)
	}
	return names
}

// rows yields every row in the source's order.
func (d dataset) rows(yield func([]string) bool) {
	for i := 0; i < d.count && yield(d.row(i)); i++ {
	}
}

// with returns a dataset whose rows were edited.
func (d dataset) with(suffix string, edit func(i int, row []string)) dataset {
	original := d.row
	d.name += "-" + suffix
	d.row = func(i int) []string {
		row := original(i)
		edit(i, row)
		return row
	}
	return d
}

// random returns the generator of row i, so that any row can be made alone.
func random(i int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(scramble(i)))) }

// scramble shuffles the 32-bit numbers: no two give the same result.
func scramble(i int) uint32 {
	x := uint32(i) + seed
	for range 2 {
		x = (x ^ x>>16) * 0x45d9f3b
	}
	return x ^ x>>16
}

var vocabulary = func() (words [4096]string) {
	r := random(-1)
	for i := range words {
		for range 3 + r.IntN(7) {
			words[i] += string(rune('a' + r.IntN(26)))
		}
	}
	return words
}()

// words returns n words, of seven bytes each on average with their spaces.
func words(r *rand.Rand, n int) string {
	var text strings.Builder
	text.Grow(10 * n)
	for i := range n {
		if i > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(vocabulary[r.IntN(len(vocabulary))])
	}
	return text.String()
}

// line returns line i of every text input: about 84 bytes.
func line(i int) string { return words(random(i), 12) }

func xxh64(text string) int64    { return int64(xxhash.Sum64String(text)) }
func checksum(text string) int64 { return int64(crc32.ChecksumIEEE([]byte(text))) }
func length(text string) int64   { return int64(len(text)) }

// weights is what the main job makes of name.txt, given the function.
func weights(name string, count int, weigh func(string) int64) dataset {
	return dataset{
		name: name, table: "weights", count: count,
		columns: []column{{"file", "VARCHAR"}, {"line", "BIGINT"}, {"weight", "BIGINT"}},
		row: func(i int) []string {
			return []string{name + ".txt", strconv.Itoa(i + 1), strconv.FormatInt(weigh(line(i)), 10)}
		},
	}
}

// The positions of the products' columns that workloads change.
const categoryAt, priceAt = 3, 5

// products is a price file with shuffled keys, of about 100 bytes a row. A
// price is its cost times 1.2, rounded to cents.
func products(name string, count int) dataset {
	return dataset{
		name: name, table: "products", key: "sku", count: count,
		columns: []column{
			{"sku", "VARCHAR(32)"}, {"name", "VARCHAR(120)"}, {"brand", "VARCHAR(40)"}, {"category", "INT"},
			{"cost", money}, {"price", money}, {"stock", "INT"}, {"updated", "DATE"},
		},
		row: func(i int) []string {
			r := random(i)
			cost, title := 100+r.IntN(99_900), words(r, 6)
			if r.IntN(10) == 0 {
				title += ", café" // needs quoting in CSV, and is not ASCII
			}
			return []string{
				fmt.Sprintf("SKU-%010d", scramble(i)), title, words(r, 2), strconv.Itoa(r.IntN(1000)),
				cents(cost), cents((cost*12 + 5) / 10), strconv.Itoa(r.IntN(5000)), day(r.IntN(700)),
			}
		},
	}
}

// repriced returns products with the price of one row in every changed.
func repriced(d dataset, every int) dataset {
	return d.with(fmt.Sprint("repriced-", every), func(i int, row []string) {
		if i%every == 0 {
			row[priceAt] = "1" + row[priceAt]
		}
	})
}

// widened returns products with further columns of mixed types, up to width.
func widened(d dataset, width int) dataset {
	narrow, first := d.row, len(d.columns)
	types := []string{"VARCHAR(20)", "INT", money, "DATE"}
	for c := first; c < width; c++ {
		d.columns = append(d.columns, column{fmt.Sprint("extra", c), types[c%len(types)]})
	}
	d.row = func(i int) []string {
		row, r := narrow(i), random(i)
		for _, c := range d.columns[first:] {
			switch c.sqlType {
			case "INT":
				row = append(row, strconv.Itoa(r.IntN(100_000)))
			case money:
				row = append(row, cents(r.IntN(100_000)))
			case "DATE":
				row = append(row, day(r.IntN(700)))
			default:
				row = append(row, words(r, 1))
			}
		}
		return row
	}
	return d
}

func cents(n int) string { return fmt.Sprintf("%d.%02d", n/100, n%100) }

func day(n int) string {
	return time.Date(2024, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}
