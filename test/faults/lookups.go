//go:build unix

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// lookupsKind is a job with two lookups, one of which creates values, and a child table.
const lookupsKind = "lookups"

const (
	knownUnits   = 20
	refusedPrice = 13 // the database takes it in no offer and in no tier
)

// offer is a record, or a stored row with its lookups undone.
type offer struct {
	sku, brand  string
	unit, price int
	tiers       map[int]int // prices by quantity; nil in a record that lacks the field
	marked      bool
}

func (o offer) lands() bool {
	return o.unit < knownUnits && o.price != refusedPrice &&
		!slices.Contains(slices.Collect(maps.Values(o.tiers)), refusedPrice)
}

func (o offer) json() string {
	text := fmt.Sprintf(`{"sku":%q,"brand_id":%q,"unit_id":"u%d","price":%d`, o.sku, o.brand, o.unit, o.price)
	if o.tiers == nil {
		return text + "}"
	}
	var tiers []string
	for _, qty := range slices.Sorted(maps.Keys(o.tiers)) {
		tiers = append(tiers, fmt.Sprintf(`{"qty":%d,"price":%d}`, qty, o.tiers[qty]))
	}
	return text + `,"tiers":[` + strings.Join(tiers, ",") + "]}"
}

// shop is a story about offers with their brands, units and tiers, and the model of those tables.
type shop struct {
	*story
	mode   string
	marks  bool
	offers map[string]offer
	brands map[string]bool // folded
}

func (s *story) tellLookups() {
	p := &shop{story: s, mode: pick(s.r, "sync", "sync", "upsert"), offers: map[string]offer{},
		brands: map[string]bool{}}
	p.marks = p.mode == "sync" && chance(s.r, 0.5)
	p.createTables()
	flags := strings.Fields(p.named("offers.jsonl --key sku --max-rejects 100% --lookup unit_id=units_@.code " +
		"--lookup brand_id=brands_@.name --create-missing brand_id --child tiers_@=tiers --mode " + p.mode))
	if p.mode == "sync" {
		flags = append(flags, "--max-delete", "100%")
	}
	if p.marks {
		flags = append(flags, "--on-missing", "gone=1")
	}
	if s.size < largeRecords && chance(s.r, 0.3) { // it then commits as it goes
		flags = append(flags, "--exec", program)
	}
	for night := 0; s.goesOn(night); night++ {
		p.runNight(night, flags)
	}
}

// named puts the story's table in place of each @.
func (p *shop) named(text string) string { return strings.ReplaceAll(text, "@", p.table) }

func (p *shop) createTables() {
	id := "id INT AUTO_INCREMENT PRIMARY KEY"
	if p.database == testkit.SQLite {
		id = "id INTEGER PRIMARY KEY"
	}
	price := fmt.Sprintf("price INT NOT NULL CHECK (price <> %d)", refusedPrice)
	var units []string
	for unit := range knownUnits {
		units = append(units, fmt.Sprintf("(%d, 'u%[1]d')", unit))
	}
	for _, statement := range []string{
		"CREATE TABLE units_@ (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL)",
		"INSERT INTO units_@ VALUES " + strings.Join(units, ","),
		"CREATE TABLE brands_@ (" + id + ", name " + p.caselessText() + " NOT NULL UNIQUE)",
		"CREATE TABLE @ (" + id + ", sku VARCHAR(20) NOT NULL UNIQUE, brand_id INT, unit_id INT, " + price +
			", gone INT NOT NULL DEFAULT 0, FOREIGN KEY (brand_id) REFERENCES brands_@ (id))",
		"CREATE TABLE tiers_@ (" + id + ", offer_id INT NOT NULL, qty INT NOT NULL, " + price +
			", UNIQUE (offer_id, qty), FOREIGN KEY (offer_id) REFERENCES @ (id))",
	} {
		p.run(p.t, p.named(statement))
	}
}

// generate makes a night's records. Some keys come twice, and neither of those records is a reject: a plan leaves out
// records that undo each other, so the model could not tell which the database sees.
func (p *shop) generate(night int) (records []offer) {
	r, trouble := p.r, 0.1
	if p.size >= largeRecords {
		trouble = 0.0005
	}
	tiers := func() map[int]int {
		tiers := map[int]int{}
		for range r.IntN(4) {
			tiers[r.IntN(4)] = r.IntN(3)
		}
		return pick(r, tiers, tiers, tiers, nil)
	}
	for n := range p.size {
		o, known := p.offers[fmt.Sprint("s", n)]
		if !known || chance(r, 0.3) {
			brand := fmt.Sprint(pick(r, "b", "b", "b", "B"), r.IntN((night+1)*min(p.size/4, 500)))
			o = offer{sku: fmt.Sprint("s", n), brand: brand, unit: r.IntN(knownUnits), price: r.IntN(9), tiers: o.tiers}
		}
		if !known || chance(r, 0.3) {
			o.tiers = tiers()
		}
		switch {
		case chance(r, 0.1):
			continue
		case chance(r, trouble):
			o.brand = fmt.Sprint("lost", n)
			pick(r, func() { o.unit += knownUnits }, func() { o.price = refusedPrice },
				func() { o.tiers = map[int]int{0: 1, 9: refusedPrice} })()
		case chance(r, trouble):
			records = append(records, offer{sku: o.sku, brand: o.brand, tiers: tiers()})
		}
		records = append(records, o)
	}
	shuffle(r, records)
	return records
}

func (p *shop) runNight(night int, flags []string) {
	records := p.generate(night)
	var lines, rejects []string
	times := map[string]int{} // of each key
	for _, o := range records {
		lines, times[o.sku] = append(lines, o.json()), times[o.sku]+1
		if !o.lands() {
			rejects = append(rejects, place("offers.jsonl", len(lines), o.json()))
			continue
		}
		if o.marked = false; o.tiers == nil {
			o.tiers = p.offers[o.sku].tiers
		}
		p.offers[o.sku], p.brands[fold(o.brand)] = o, true
	}
	for sku, o := range p.offers {
		if o.marked = true; times[sku] == 0 && p.marks {
			p.offers[sku] = o
		} else if times[sku] == 0 && p.mode == "sync" {
			delete(p.offers, sku)
		}
	}
	p.shell.Write("offers.jsonl", strings.Join(lines, "\n")+"\n")

	before := p.tierIDs()
	j := p.newJob(len(records), slices.Clone(flags)...)
	p.complete(j)
	p.compareTables()
	for tier, id := range p.tierIDs() {
		if was := before[tier]; was != "" && was != id && times[tier[0]] < 2 {
			p.t.Fatalf("the tier %q of %s was deleted and inserted again", tier, p.table)
		}
	}
	p.compareRejects(j, rejects, nil)
	p.matched(j, len(records))
}

// tierIDs returns the id of each tier, by its offer's key and its quantity.
func (p *shop) tierIDs() map[[2]string]string {
	ids := map[[2]string]string{}
	for _, row := range p.rows(p.t, p.named("SELECT sku, qty, t.id FROM tiers_@ t JOIN @ o ON o.id = offer_id")) {
		ids[[2]string{row[0], row[1]}] = row[2]
	}
	return ids
}

func (p *shop) compareTables() {
	var offers, tiers []string
	for sku, o := range p.offers {
		gone := map[bool]int{true: 1}[o.marked]
		offers = append(offers, fmt.Sprintf("%s|%s|%d|%d|%d", sku, fold(o.brand), o.unit, o.price, gone))
		for qty, price := range o.tiers {
			tiers = append(tiers, fmt.Sprintf("%s|%d|%d", sku, qty, price))
		}
	}
	p.compareRows(p.named("SELECT LOWER(name) FROM brands_@"), slices.Collect(maps.Keys(p.brands)))
	p.compareRows(p.named("SELECT sku, LOWER(name), unit_id, price, gone FROM @ LEFT JOIN brands_@ b ON b.id = "+
		"brand_id"), offers)
	p.compareRows(p.named("SELECT sku, qty, t.price FROM tiers_@ t LEFT JOIN @ o ON o.id = offer_id"), tiers)
}
