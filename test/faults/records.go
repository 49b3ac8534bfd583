//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// mix is how troublesome a source's records are. Each share is a chance for one record.
type mix struct {
	schema
	accents  bool    // the table's collation ignores them
	first    int     // the number of the first key
	shuffled bool    // keys come in no order
	night    int     // values that changed differ from every other night's
	changed  float64 // differs from the key's usual values
	repeated float64
	bad      float64
	broken   bool        // a bad record may be malformed
	keyless  bool        // a bad record may have no key
	lacking  [width]bool // no record names these fields
	sparse   float64     // lacks one more field
}

// generate makes n records. A key's usual values are the same every night, so that a repeated key
// often comes as A, B, A while the table holds A.
func (x mix) generate(r *rand.Rand, n int) []record {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = x.first + i
	}
	if x.shuffled {
		shuffle(r, numbers)
	}
	records := make([]record, n)
	var strayed []int // keys that have had other values than their usual ones
	for i := range records {
		changed := chance(r, x.changed)
		if i > 0 && chance(r, x.repeated) {
			numbers[i], changed = numbers[r.IntN(i)], true
			if len(strayed) > 0 && chance(r, 0.5) {
				numbers[i], changed = pick(r, strayed...), false
			}
		}
		variant := 0
		if changed {
			variant = 1 + 2*x.night + r.IntN(2)
			strayed = append(strayed, numbers[i])
		}
		rec := record{product: values(numbers[i], variant)}
		rec.product[sku] = x.spell(r, numbers[i])
		if chance(r, x.bad) {
			x.spoil(r, &rec, x.first+r.IntN(n))
		} else if chance(r, x.sparse) {
			thin(r, &rec.product)
		}
		for column, lacking := range x.lacking {
			if lacking {
				rec.product[column] = absent
			}
		}
		records[i] = rec
	}
	return records
}

// values gives each key and variant values of its own.
func values(number, variant int) product {
	p := product{
		name:  fmt.Sprintf("n%d v%d", number%1000, variant),
		price: fmt.Sprintf("%d.%02d", number%500+variant, number%100),
		stock: strconv.Itoa((number + variant) % stocks),
		ean:   strconv.Itoa(number*10 + variant%10),
	}
	if number%11 == variant {
		p[price], p[ean] = null, null
	}
	return p
}

// spell writes a key in one of the ways that the table takes for equal.
func (x mix) spell(r *rand.Rand, number int) string {
	switch {
	case x.numbered:
		return strconv.Itoa(number)
	case x.created, !chance(r, 5*x.repeated):
		return fmt.Sprint("ke", number)
	case x.accents:
		return fmt.Sprint(pick(r, "KE", "ké", "Ke"), number)
	}
	return fmt.Sprint(pick(r, "KE", "Ke"), number)
}

// spoil makes a record one that a worker, the function or only the database may turn away.
func (x mix) spoil(r *rand.Rand, rec *record, other int) {
	switch p := &rec.product; r.IntN(10) {
	case 0:
		p[stock] = "many"
	case 1:
		p[name] = strings.Repeat("long", maxName)
	case 2, 3:
		p[stock] = "-1"
	case 4, 5:
		p[ean] = values(other, 0)[ean]
	case 6:
		p[name] = pick(r, skipped, refused)
	case 7, 8:
		p[name] = paired
		if chance(r, 0.7) {
			p[ean] = null
		}
	default:
		rec.broken = x.broken
		if x.keyless {
			p[sku] = ""
		}
	}
}

// thin leaves a field out, unless it holds its column's default. A later record of the batch that
// named that default would be the one needless write that docs/databases.md allows.
func thin(r *rand.Rand, p *product) {
	if column := name + r.IntN(width-name); p[column] != defaults[column] {
		p[column] = absent
	}
}

// header is the first line of a CSV file.
func (x mix) header() string {
	header := mix{lacking: x.lacking}.csv(record{product: columnNames})
	if x.shardKeys > 0 {
		return "shard," + header
	}
	return header
}

func (x mix) csv(rec record) string {
	var cells []string
	if x.shardKeys > 0 {
		cells = append(cells, x.shard(rec.product[sku]))
	}
	for column, value := range rec.product {
		if !x.lacking[column] {
			cells = append(cells, strings.TrimPrefix(value, null))
		}
	}
	if rec.broken {
		cells = append(cells, "one", "too many")
	}
	return strings.Join(cells, ",")
}

func (x mix) jsonl(rec record) string {
	var members []string
	if x.shardKeys > 0 {
		members = append(members, `"shard":`+x.shard(rec.product[sku]))
	}
	for column, value := range rec.product {
		switch value {
		case absent:
		case null:
			members = append(members, `"`+columnNames[column]+`":null`)
		default:
			members = append(members, `"`+columnNames[column]+`":"`+value+`"`)
		}
	}
	if rec.broken {
		members = append(members, `"sku":"again"`)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// literals spells a product for SQL. No value holds a quote.
func literals(p product) string {
	return strings.ReplaceAll("'"+strings.Join(p[:], "','")+"'", "'"+null+"'", null)
}
