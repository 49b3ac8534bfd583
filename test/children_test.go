package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	tiersTable = `CREATE TABLE tiers (id {id}, offer_id INT NOT NULL, min_qty INT NOT NULL, price DECIMAL(9,3) NOT NULL,
		label VARCHAR(9), note VARCHAR(9), UNIQUE (offer_id, min_qty), CHECK (price <> 13),
		FOREIGN KEY (offer_id) REFERENCES offers (id))`
	allTiers = "SELECT sku, min_qty, ROUND(t.price) FROM tiers t JOIN offers o ON o.id = offer_id ORDER BY 1, 2"
)

func childDesk(t *testing.T, f func(t *testing.T, d *desk)) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.shop(brandsTable, productsTable, offersTable, tiersTable)
		f(t, d)
	})
}

func TestChildRowsEqualTheirList(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		args := words("o.xml --record offer --table offers --key sku --mode sync --max-delete 1 --child tiers=tier " +
			"--map tiers.min_qty=from --set tiers.price=net*factor")
		night := func(want string, offers ...string) {
			t.Helper()
			text := strings.NewReplacer("(", `<tier from="`, ":", `"><net cur="EUR">`, ")", "</net></tier>")
			var b strings.Builder
			for _, offer := range offers {
				sku, tiers, _ := strings.Cut(offer, " ")
				fmt.Fprintf(&b, "<offer><sku>%s</sku><factor>2</factor><tiers>%s</tiers></offer>\n", sku,
					text.Replace(tiers))
			}
			d.Write("o.xml", "<all>"+b.String()+"</all>\n")
			d.expectCounts(d.rehearse(0, "offers tiers", args...), want)
		}
		night("read 4 written 4", "A (1:5) (10:4)", "B (1:7)", "C (1:1)", "D")
		d.expect(allTiers, "A|1|10", "A|10|8", "B|1|14", "C|1|2")
		d.db.Run(t, "UPDATE tiers SET note = 'ours'")
		night("read 4 unchanged 4", "A (10:4) (1:5)", "B (1:7)", "C (1:1)", "D")
		night("read 3 written 3 deleted 1", "A (1:5) (10:3) (50:2)", "B", "D (2:2)")
		d.expect(allTiers, "A|1|10", "A|10|6", "A|50|4", "D|2|4")
		d.expect("SELECT min_qty FROM tiers WHERE note = 'ours' ORDER BY 1", "1", "10")
		d.expect("SELECT COUNT(*) FROM tiers", "4")

		// The last record of a key wins, and records that undo each other write nothing.
		night("read 5 written 2 unchanged 3", "A (7:7)", "B (1:1)", "D (2:2)", "A (1:5) (10:3) (50:2)", "B (3:3)")
		d.expect(allTiers, "A|1|10", "A|10|6", "A|50|4", "B|3|6", "D|2|4")
		d.expect("SELECT COUNT(*) FROM tiers WHERE note = 'ours'", "2")

		text := read(t, d.Dir+"/o.xml")
		d.Write("o.xml", strings.ReplaceAll(text, `"2"><net cur="EUR">2`, `"2"><net>9`))
		d.refuse(0, append(args, "--dry-run"), `sku "D": tiers 1 changed`, "tiers[]")
		d.Write("o.xml", strings.NewReplacer("<tier ", "<step ", "</tier>", "</step>").Replace(text))
		d.refuse(1, args, `no record has the field "tier"`, "step", "--accept-changes")
		args = append(args, "--accept-changes")
		night("read 3 written 3", "A", "B", "D")
		d.expect(allTiers)
	})
}

func TestARecordLandsWithAllItsChildrenOrNotAtAll(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		args := words("o.jsonl --table offers --key sku --child tiers=tiers --lookup brand_id=brands.name " +
			"--create-missing brand_id")
		offer := func(sku, more string) string { return `{"sku":"` + sku + `",` + more + "}\n" }
		const one = `"tiers":[{"min_qty":1,"price":1,"label":"x"}]`
		d.Write("o.jsonl",
			offer("A", one)+offer("B", one)+offer("C", one)+offer("D", one)+offer("E", one)+offer("F", one))
		d.run(0, args...)
		d.Write("o.jsonl", offer("A", `"price":1`)+offer("B", `"tiers":[]`)+offer("C", `"tiers":null`)+
			offer("D", `"price":2,"brand_id":"Lost","tiers":[{"min_qty":2,"price":2},{"min_qty":3,"price":13}]`)+
			offer("E", `"price":3,"tiers":[{"min_qty":1,"price":"cheap"}]`)+
			offer("F", `"tiers":[{"min_qty":1,"price":1},{"min_qty":2,"price":1,"label":"y"}]`)+
			offer("G", `"tiers":[{"min_qty":1,"price":1},{"min_qty":1,"price":2}]`)+
			offer("H", `"tiers":[{"min_qty":1,"price":13}]`)+offer("I", `"price":13,`+one)+offer("J", `"tiers":"few"`))
		r := d.run(3, args...)
		d.expectCounts(r, "read 10 written 4 rejected 6")
		d.expectRejects(r, "tiers: ", `5: tiers, element 1: price "cheap"`, "the same min_qty as element 1",
			"tiers: ", "9: ",
			`"few" is not a list`)
		d.expect(allTiers, "A|1|1", "D|1|1", "E|1|1", "F|1|1", "F|2|1")
		d.expect("SELECT sku FROM offers WHERE price IS NOT NULL OR sku > 'F'", "A")
		d.expect("SELECT COUNT(*) FROM brands", "0")
		d.expect("SELECT label FROM tiers JOIN offers o ON o.id = offer_id WHERE sku = 'F' ORDER BY min_qty", "NULL",
			"y")

		// An append, through a program.
		d.Write("o.jsonl", offer("A", `"tiers":[]`)+offer("K", one))
		d.expectCounts(d.run(3, append(args, "--mode", "append", "--name", "more", "--exec", "cat")...),
			"read 2 written 1 rejected 1")
		d.expect("SELECT COUNT(*) FROM tiers", "6")
	})
}

func TestChildrenOfBareValuesWithLookups(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		d.shop("CREATE TABLE tags (id {id}, name {text} NOT NULL UNIQUE)",
			`CREATE TABLE offer_tags (offer_id INT NOT NULL, tag_id INT NOT NULL, PRIMARY KEY (offer_id, tag_id),
				FOREIGN KEY (offer_id) REFERENCES offers (id), FOREIGN KEY (tag_id) REFERENCES tags (id))`,
			"CREATE TABLE images (sku VARCHAR(20), url VARCHAR(99) NOT NULL, FOREIGN KEY (sku) REFERENCES "+
				"offers (sku))")
		args := append(words("o.csv --table offers --key sku --child offer_tags=tags --child images=pictures "+
			"--lookup offer_tags.tag_id=tags.name --create-missing offer_tags.tag_id --set"), `tags=split(tags, ";")`)
		const tags = "SELECT sku, name FROM offer_tags JOIN offers o ON o.id = offer_id JOIN tags t ON t.id = " +
			"tag_id ORDER BY 1, 2"
		night := func(text, want string) {
			t.Helper()
			d.Write("o.csv", "sku,tags,pictures\n"+strings.ReplaceAll(text, "'", `""`))
			d.expectCounts(d.rehearse(0, "offers tags offer_tags images", args...), want)
		}
		night("A,red;big,\"['a','a','b']\"\nB,RED,\nC,,\n", "read 3 written 3 created 2")
		d.expect(tags, "A|big", "A|red", "B|red")
		night("A,Big;red,\"['b','a','a']\"\nB,red,\nC,,\n", "read 3 unchanged 3")
		night("A,big,\"['a','b']\"\nB,red;new,\nC,,\"['c']\"\n", "read 3 written 3 created 1")
		d.expect(tags, "A|big", "B|new", "B|red")
		d.expect("SELECT * FROM images ORDER BY 1, 2", "A|a", "A|b", "C|c")
		d.Write("o.csv", "sku,tags\nA,red\n")
		d.refuse(2, args, `there is no field "pictures"`)
	})
}

func TestAParentThatCannotBeDeletedKeepsItsChildren(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		args := words("o.jsonl --table offers --key sku --mode sync --max-delete 2 --child tiers=tier")
		const form = `{"sku":"%d","tier":{"min_qty":1,"price":1}}`
		d.Write("o.jsonl", numbered("", form, 3))
		d.run(0, args...)
		d.shop("CREATE TABLE orders (offer_id INT, FOREIGN KEY (offer_id) REFERENCES offers (id))",
			"INSERT INTO orders SELECT id FROM offers WHERE sku = '1'")
		d.Write("o.jsonl", numbered("", form, 1))
		d.refuse(1, args, "refuses to delete 1 of")
		d.expect(allTiers, "0|1|1", "1|1|1")
	})
}

func TestTheElementsOfAListSettleTheirSpelling(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.shop(brandsTable, productsTable, offersTable, tiersTable)
	args := words("o.xml --record o --table offers --key sku --child tiers=t")
	const form = `<o sku="%d"><t min_qty="1" price="1,250"/></o>`
	d.Write("o.xml", numbered("<all>", form, 1500)+`<o sku="x"><t min_qty="1" price="0,5"/></o></all>`+"\n")
	d.run(0, args...)
	d.expect("SELECT DISTINCT price FROM tiers ORDER BY 1", "0.5", "1.25")

	// Lists that most records had must not vanish unasked.
	d.Write("o.xml", numbered("<all>", `<o sku="%d"/>`, 20)+"</all>\n")
	d.refuse(1, args, "tiers[]", "--accept-changes")
	d.run(0, append(slices.Clone(args), "--accept-changes")...)
	d.expect("SELECT COUNT(*) FROM tiers", "1481")
}
