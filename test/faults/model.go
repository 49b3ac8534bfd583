//go:build unix

package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The columns of a product, which are also the fields of a record.
const (
	sku = iota
	name
	price
	stock
	ean
	width
)

var columnNames = [width]string{"sku", "name", "price", "stock", "ean"}

const (
	null         = "NULL"
	absent       = "absent" // the record does not name the field
	maxName      = 12
	defaultStock = "7"
	stocks       = 90
)

// Names that mean something to a job's function.
const (
	skipped = "skip"   // is filtered
	refused = "refuse" // is rejected by the program
	paired  = "pair"   // gets a second row from the program
)

// program is the --exec function. rowsOf is the model's idea of it.
const program = `jq -c --unbuffered 'if .name == "skip" then null elif .name == "refuse" then {_reject: "no"}` +
	` elif .name == "pair" then [., (.sku += "0")] else . end'`

type product [width]string

// defaults is what a new row has where its record names nothing.
var defaults = product{name: absent, price: null, stock: defaultStock, ean: null}

// record is a product as a source has it.
type record struct {
	product
	broken bool // its fields cannot be told apart
}

// schema is what one table of products enforces.
type schema struct {
	keyed       bool // sku is unique, whatever its case and accents
	numbered    bool // sku is an integer
	scoped      bool // other clients' rows share the table
	uniqueEAN   bool
	checked     bool // stock >= 0
	referring   bool // stock is a foreign key, to a table of the numbers below stocks
	audited     bool // triggers note each write in another table
	created     bool // Towline makes it, and its keys differ by case
	softDeletes bool // a sync sets the column gone
	shardKeys   int  // how many consecutive keys share a shard; 0 without shards
}

// shard returns the field that names a key's shard.
func (s schema) shard(key string) string {
	number, _ := strconv.Atoi(strings.TrimPrefix(fold(key), "ke")) // a record without a key is rejected in any shard
	return strconv.Itoa(number / s.shardKeys)
}

// rules is what a job's flags say about its records.
type rules struct {
	mode     string
	byKey    bool // a known key is updated, not rejected
	filtered bool // --where leaves out skipped names
	exec     bool
	reviewed bool // it has a check and a change log
	planned  bool // it is judged as a whole before its first write
}

// outcome is what became of one record and its rows.
type outcome struct {
	filtered, rejected, written, unchanged, unmatched int64
	// early says that a worker rejected it.
	early bool
	// optional counts a record that a plan may take for unchanged instead, since its key repeats and
	// the later records may put the row back as it was.
	optional int64
}

// pass is what one reading of a whole source did.
type pass struct {
	outcomes []outcome
	deleted  int64
	planned  bool
}

// model is a table that takes one record at a time.
type model struct {
	schema
	stored   map[string]product // by folded sku, or by a serial number without a key
	owners   map[string]string  // the key that has each ean
	marked   map[string]bool    // the keys whose rows are gone
	writes   []product          // what triggers see, in order
	repeated map[string]bool    // the keys whose records are optional
}

func newModel(s schema) *model {
	return &model{schema: s, stored: map[string]product{}, owners: map[string]string{}, marked: map[string]bool{}}
}

func fold(key string) string { return strings.ReplaceAll(strings.ToLower(key), "é", "e") }

func (m *model) keys() []string { return slices.Sorted(maps.Keys(m.stored)) }

func (m *model) put(key string, p product) {
	m.remove(key)
	m.stored[key], m.owners[p[ean]] = p, key
}

func (m *model) remove(key string) {
	if old, ok := m.stored[key]; ok {
		delete(m.owners, old[ean])
		delete(m.stored, key)
	}
}

// load applies a whole source.
func (m *model) load(r rules, records []record) (p pass) {
	if r.mode == "replace" {
		p.deleted = int64(len(m.stored))
		*m = *newModel(m.schema)
	}
	seen, blind := map[string]bool{}, false
	p.planned, m.repeated = r.planned, map[string]bool{}
	for _, rec := range records {
		key := fold(rec.product[sku])
		_, again := m.repeated[key]
		m.repeated[key] = again && r.planned && r.byKey
	}
	for _, rec := range records {
		o := m.take(r, rec)
		if m.repeated[fold(rec.product[sku])] && !o.early && o.filtered == 0 {
			o.optional = 1
		}
		p.outcomes = append(p.outcomes, o)
		if o.filtered == 0 {
			seen[fold(rec.product[sku])] = true
			blind = blind || rec.product[sku] == ""
		}
	}
	if r.mode == "sync" && !blind {
		for key := range m.stored {
			if seen[key] || m.marked[key] {
				continue
			}
			if p.deleted++; m.softDeletes {
				m.marked[key] = true
			} else {
				m.remove(key)
			}
		}
	}
	return p
}

// take writes all of a record's rows, or none.
func (m *model) take(r rules, rec record) (o outcome) {
	rows, ok := rowsOf(r, rec)
	// A replace wants every required column of every record, also for a key that came before.
	if !ok || slices.ContainsFunc(rows, m.unfit) || r.mode == "replace" && rec.product[name] == absent {
		return outcome{rejected: 1, early: true}
	}
	if len(rows) == 0 {
		return outcome{filtered: 1}
	}
	var undo []func()
	writes := m.writes
	for _, row := range rows {
		key := fold(row[sku])
		if !m.keyed {
			key = strconv.Itoa(len(m.stored))
		}
		old, known := m.stored[key]
		if !known && r.mode == "update" {
			o.unmatched++
			continue
		}
		next := merge(old, known, row)
		switch {
		case known && !r.byKey, m.refuses(key, next), r.reviewed && !passesCheck(old, known, next):
			for _, step := range slices.Backward(undo) {
				step()
			}
			return outcome{rejected: 1}
		case known && next == old && !m.marked[key]:
			o.unchanged++
			continue
		case known:
			undo = append(undo, func() { m.put(key, old) })
		default:
			undo = append(undo, func() { m.remove(key) })
		}
		m.put(key, next)
		delete(m.marked, key) // a job with marks has one row for each record, so this is never undone
		writes = append(writes, next)
		o.written++
	}
	m.writes = writes
	return o
}

// rowsOf is a job's function. It reports false for a reject.
func rowsOf(r rules, rec record) ([]product, bool) {
	switch word := rec.product[name]; {
	case rec.broken, r.exec && word == refused:
		return nil, false
	case word == skipped && (r.exec || r.filtered):
		return nil, true
	case word == paired && r.exec:
		second := rec.product
		second[sku] += "0"
		return []product{rec.product, second}, true
	}
	return []product{rec.product}, true
}

// unfit reports whether a value does not fit its column.
func (m *model) unfit(p product) bool {
	_, err := strconv.Atoi(p[stock])
	return p[sku] == "" || len(p[name]) > maxName || err != nil && p[stock] != absent
}

// merge returns what the table would hold for a key after a row. A stored key keeps its spelling.
func merge(old product, known bool, row product) product {
	if !known {
		old = defaults
		old[sku] = row[sku]
	}
	for column := name; column < width; column++ {
		if row[column] != absent {
			old[column] = row[column]
		}
	}
	return old
}

// refuses reports whether the database would refuse a row.
func (m *model) refuses(key string, p product) bool {
	owner, taken := m.owners[p[ean]]
	return p[name] == absent ||
		(m.checked || m.referring) && strings.HasPrefix(p[stock], "-") ||
		m.uniqueEAN && p[ean] != null && taken && owner != key
}
