//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

const (
	// ownClient is the scope of a story's jobs. The next client's rows must stay as they are.
	ownClient = 1
	// groupRecords is about how many rows one group of --each has.
	groupRecords = 60
	// insertRows is how many rows one of the story's own statements inserts.
	insertRows = 5000
)

// products is a story about a table of products, and the model of that table.
type products struct {
	*story
	*model
	rules   rules
	mix     mix
	format  string   // csv, jsonl, or empty for a query
	others  []string // the other client's rows
	records []record // the source as it stands
	earlier pass     // what appends of earlier nights did with its start
}

func (s *story) tellProducts() {
	p := s.newProducts()
	for night := 0; s.goesOn(night); night++ {
		p.editByHand()
		p.runNight(night)
		if s.kind == "query-each" && p.rules.mode == "append" {
			break // it cannot grow
		}
	}
}

func (s *story) newProducts() *products {
	r := s.r
	p := &products{story: s, rules: rules{mode: s.kind, exec: s.kind == "exec"}, format: pick(r, "csv", "jsonl")}
	if strings.HasPrefix(s.kind, "query") {
		p.format = ""
	}
	if p.format == "" || p.rules.exec {
		p.rules.mode = pick(r, "append", "append", "upsert")
	}
	mode := p.rules.mode
	p.rules.byKey = mode != "append" && (mode != "replace" || chance(r, 0.5))
	// Without a key, nothing but the ledger stands between a record and its double.
	keyed := p.rules.byKey || chance(r, 0.4)
	p.model = newModel(schema{
		keyed: keyed, numbered: chance(r, 0.3), scoped: mode != "replace" && chance(r, 0.4),
		uniqueEAN: keyed && chance(r, 0.5), checked: chance(r, 0.6),
	})
	p.createTable()
	if keyed && mode != "append" {
		var rows []string
		for _, rec := range (mix{schema: p.schema, first: 1}).generate(r, s.size*3/4) {
			p.put(fold(rec.product[sku]), rec.product)
			rows = append(rows, fmt.Sprintf("(%d,%s)", ownClient, literals(rec.product)))
		}
		p.insert(p.table, rows)
	}
	return p
}

func (p *products) createTable() {
	key, unique := "VARCHAR(20)", ""
	switch {
	case p.numbered:
		key = "INT"
	case p.database == testkit.SQLite:
		key += " COLLATE NOCASE"
	}
	parts := []string{
		fmt.Sprint("client INT NOT NULL DEFAULT ", ownClient), "sku " + key + " NOT NULL", fmt.Sprintf("name VARCHAR(%d) NOT NULL", maxName),
		"price DECIMAL(8,2)", "stock INT NOT NULL DEFAULT " + defaultStock, "ean INT",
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

func (p *products) insert(table string, rows []string) {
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
		where := fmt.Sprintf(" WHERE client = %d AND sku = '%s'", ownClient, key)
		if row, ok := p.model.rows[key]; ok && chance(p.r, 0.7) {
			row[name] = "by hand"
			p.put(key, row)
			p.run(p.t, "UPDATE "+p.table+" SET name = 'by hand'"+where)
		} else {
			p.remove(key)
			p.run(p.t, "DELETE FROM "+p.table+where)
		}
	}
}

// runNight makes a night's source, runs its job, and checks all that the job left.
func (p *products) runNight(night int) {
	appending := p.rules.mode == "append"
	if !appending {
		p.records, p.earlier = nil, pass{}
	}
	if !appending || night == 0 {
		p.mixAfresh(night)
	}
	p.mix.first = 1 + len(p.records) + p.r.IntN(p.size/10)
	fresh := p.mix.generate(p.r, p.size)
	p.records = append(p.records, fresh...)
	args, places := p.writeSource()

	j := p.newJob(len(fresh), append(args, p.flags()...)...)
	j.query, j.once = p.format == "", appending && p.kind == "query-each"
	h := p.complete(j)
	if appending {
		h.passes = 1
	}
	var passes []pass
	for range h.passes {
		done := p.load(p.rules, fresh)
		done.outcomes = slices.Concat(p.earlier.outcomes, done.outcomes)
		passes = append(passes, done)
	}
	last := passes[len(passes)-1]

	want := slices.Clone(p.others)
	for _, row := range p.model.rows {
		want = append(want, rowText(ownClient, row))
	}
	price := "price"
	if p.database == testkit.SQLite {
		price = "iif(price IS NULL, NULL, printf('%.2f', price))"
	}
	p.compareRows("SELECT client, sku, name, "+price+", stock, ean FROM "+p.table, want)
	var rejects []string
	for i, o := range last.outcomes {
		if o.rejected > 0 {
			rejects = append(rejects, places[i])
		}
	}
	p.compareRejects(j, rejects)
	p.compareReceipts(h, passes, int64(len(p.earlier.outcomes)))
	p.matched(j, len(fresh))
	p.earlier = last
}

func rowText(client int, p product) string { return fmt.Sprint(client, "|", strings.Join(p[:], "|")) }

// mixAfresh decides what a new source is like. A large one has little trouble, or none of its
// batches would load ahead of its turn.
func (p *products) mixAfresh(night int) {
	r, trouble := p.r, 1.0
	if p.size >= largeRecords {
		trouble = 0.002
	}
	p.mix = mix{
		schema: p.schema, accents: p.database != testkit.SQLite, shuffled: chance(r, 0.5), night: night,
		changed: pick(r, 0.02, 0.02, 0.5, 1), repeated: pick(r, 0, 0.01, 0.2*trouble, 0.2*trouble), bad: pick(r, 0, 0.01, 0.1) * trouble,
		broken: p.format != "" && p.rules.mode != "sync", keyless: p.rules.byKey && !p.rules.exec && chance(r, 0.2),
	}
	if p.format != "" && chance(r, 0.4) {
		p.mix.lacking[price+r.IntN(width-price)] = true
	}
	if p.format == "jsonl" {
		p.mix.sparse = pick(r, 0, 0.2*trouble)
	}
	p.rules.filtered = chance(r, 0.3)
}

func (p *products) flags() []string {
	flags := []string{"--mode", p.rules.mode, "--max-rejects", "100%"}
	if p.rules.byKey {
		flags = append(flags, "--key", "sku")
	}
	if p.scoped {
		flags = append(flags, "--scope", fmt.Sprint("client=", ownClient))
	}
	if p.rules.mode == "sync" {
		flags = append(flags, "--max-delete", "100%")
	}
	if p.rules.filtered {
		flags = append(flags, "--where", `name != "`+skipped+`"`)
	}
	if p.rules.exec {
		flags = append(flags, "--exec", program)
	}
	return flags
}

// writeSource puts the records where the job reads them. It returns the arguments that name the
// source, and each record's place as a reject would have it.
func (p *products) writeSource() (args, places []string) {
	if p.format == "" {
		return p.fillSourceTable()
	}
	// An append's one file grows. Other modes have a second file, whose records win.
	parts := [][]record{p.records}
	if half := len(p.records) / 2; p.rules.mode != "append" {
		parts = [][]record{p.records[:half], p.records[half:]}
	}
	for i, part := range parts {
		file, spell := fmt.Sprintf("part%d.%s", i, p.format), p.mix.jsonl
		var lines []string
		if p.format == "csv" {
			lines, spell = append(lines, p.mix.header()), p.mix.csv
		}
		for _, rec := range part {
			lines = append(lines, spell(rec))
			places = append(places, place(file, len(lines), lines[len(lines)-1]))
		}
		p.shell.Write(file, strings.Join(lines, "\n")+"\n")
		args = append(args, file)
	}
	return args, places
}

func (p *products) fillSourceTable() (args, places []string) {
	table := "from_" + p.table
	if len(p.earlier.outcomes) == 0 {
		p.run(p.t, "DELETE FROM "+table)
	}
	var rows []string
	for i, rec := range p.records {
		places = append(places, place("", i+1, ""))
		if i >= len(p.earlier.outcomes) {
			rows = append(rows, fmt.Sprintf("(%d,%d,%s)", i+1, i/max(groupRecords, p.size/groupRecords), literals(rec.product)))
		}
	}
	p.insert(table, rows)
	selection := "SELECT id, " + strings.Join(columnNames[:], ", ") + " FROM " + table
	if p.kind == "query-by" {
		return []string{"--query", selection, "--by", "id"}, places
	}
	return []string{"--query", "SELECT DISTINCT lot FROM " + table + " ORDER BY lot", "--each", selection + " WHERE lot = ?"}, places
}
