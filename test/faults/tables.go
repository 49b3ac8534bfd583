//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// insertRows is how many rows one of a story's own statements inserts.
const insertRows = 5000

// caselessText is the type of a key that ignores case and, on a server, accents.
func (s *story) caselessText() string {
	collations := map[string]string{testkit.SQLite: " COLLATE NOCASE", testkit.Postgres: " COLLATE caseless"}
	return "VARCHAR(20)" + collations[s.database]
}

func (p *products) createTable() {
	key, unique := p.caselessText(), ""
	if p.numbered {
		key = "INT"
	}
	parts := []string{
		fmt.Sprint("client INT NOT NULL DEFAULT ",
			ownClient), "sku " + key + " NOT NULL", fmt.Sprintf("name VARCHAR(%d) NOT NULL", maxName),
		"price DECIMAL(8,2)", "stock INT NOT NULL DEFAULT " + defaultStock, "ean INT",
	}
	if p.softDeletes {
		parts = append(parts, "gone DATETIME")
	}
	if p.scoped {
		unique = "client, "
	}
	if p.keyed {
		parts = append(parts, "PRIMARY KEY ("+unique+"sku)")
	}
	if p.uniqueEAN {
		parts = append(parts, "UNIQUE ("+unique+"ean)")
	}
	if p.checked {
		parts = append(parts, "CHECK (stock >= 0)")
	}
	if p.referring {
		parts = append(parts, "FOREIGN KEY (stock) REFERENCES stocks_"+p.table+" (id)")
		var rows []string
		for id := range stocks {
			rows = append(rows, fmt.Sprintf("(%d)", id))
		}
		p.run(p.t, "CREATE TABLE stocks_"+p.table+" (id INT PRIMARY KEY)")
		p.insert("stocks_"+p.table, rows)
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s)", p.table, strings.Join(parts, ", "))
	p.log.printf("%s", create)
	p.run(p.t, create)
	if p.scoped {
		var rows []string
		for _, rec := range (mix{schema: p.schema, first: 1}).generate(p.r, 50) {
			rows = append(rows, fmt.Sprintf("(%d,%s)", ownClient+1, literals(rec.product)))
			p.others = append(p.others, rowText(ownClient+1, rec.product))
		}
		p.insert(p.table, rows)
	}
	if p.format == "" {
		p.run(p.t, fmt.Sprintf(`CREATE TABLE from_%s (id INT PRIMARY KEY, lot INT NOT NULL,
			sku TEXT, name TEXT, price DECIMAL(8,2), stock TEXT, ean INT, UNIQUE (lot, id))`, p.table))
	}
}

// tableOf returns the table that holds a key.
func (p *products) tableOf(key string) string {
	if p.shardKeys == 0 {
		return p.table
	}
	return p.table + "_" + p.shard(key)
}

func (p *products) insert(table string, rows []string) {
	if table == p.table {
		table += " (client, " + strings.Join(columnNames[:], ", ") + ")"
	}
	for some := range slices.Chunk(rows, insertRows) {
		p.run(p.t, "INSERT INTO "+table+" VALUES "+strings.Join(some, ","))
	}
}

// editByHand changes and deletes a few rows behind the ledger's back.
func (p *products) editByHand() {
	keys := p.keys()
	if !p.keyed || len(keys) < 100 {
		return
	}
	for range p.r.IntN(8) {
		key := pick(p.r, keys...)
		where := fmt.Sprintf(" WHERE client = '%d' AND sku = '%s'", ownClient, key)
		if row, ok := p.stored[key]; ok && chance(p.r, 0.7) {
			row[name] = "by hand"
			p.put(key, row)
			p.run(p.t, "UPDATE "+p.tableOf(key)+" SET name = 'by hand'"+where)
		} else {
			p.remove(key)
			delete(p.marked, key)
			p.run(p.t, "DELETE FROM "+p.tableOf(key)+where)
		}
	}
}

// audit has triggers note each write to the table.
func (p *products) audit() {
	serial := "INT AUTO_INCREMENT"
	if p.database == testkit.SQLite {
		serial = "INTEGER"
	}
	p.run(p.t, fmt.Sprintf("CREATE TABLE audit_%s (id %s PRIMARY KEY, sku TEXT, name TEXT)", p.table, serial))
	for _, event := range []string{"INSERT", "UPDATE"} {
		p.run(p.t, fmt.Sprintf(`CREATE TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW
			BEGIN INSERT INTO audit_%[1]s (sku, name) VALUES (NEW.sku, NEW.name); END`, p.table, event))
	}
}

// compareAudit checks that the triggers saw each write once, and in the order of the source. Only
// optional ones may be missing.
func (p *products) compareAudit() {
	seen := p.rows(p.t, "SELECT sku, name FROM audit_"+p.table+" ORDER BY id")
	for _, row := range p.writes {
		if len(seen) > 0 && seen[0][0] == row[sku] && seen[0][1] == row[name] {
			seen = seen[1:]
		} else if !p.repeated[fold(row[sku])] {
			p.t.Fatalf("the triggers of %s did not see %q at its place, but %q", p.table, row, seen[:min(len(seen), 1)])
		}
	}
	if len(seen) > 0 {
		p.t.Fatalf("the triggers of %s saw %d writes too many, from %q on", p.table, len(seen), seen[0])
	}
}
