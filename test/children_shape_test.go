package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAListThatIsNowhereStopsTheJob(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		const tier = `<o sku="x"><price>1</price><tier min_qty="1" price="2"/></o></all>` + "\n"
		plain := numbered("<all>", `<o sku="%d"><price>1</price></o>`, 1500)
		args := words("o.xml --record o --table offers --key sku --child tiers=tier")
		d.Write("o.xml", plain+tier)
		d.run(0, args...)
		d.expectCounts(d.run(0, append(slices.Clone(args), "--restart")...), "read 1501 unchanged 1501")

		d.Write("o.xml", plain+strings.NewReplacer("tier", "Staffel", ">1<", ">2<").Replace(tier))
		d.refuse(1, args, `list "tier"`, "last good run", "--accept-changes")
		first := append(slices.Clone(args), "--name", "first")
		d.refuse(1, first, `list "tier"`, "would be deleted", "--accept-changes", "Nothing was written")
		d.expect(allTiers, "x|1|2")
		d.expect("SELECT COUNT(*) FROM offers WHERE price = 2", "0")

		// Records that have no child rows lose none, and one file of several may have the list.
		d.Write("p.xml", plain+"</all>\n")
		d.run(0, append([]string{"p.xml"}, args[1:]...)...)
		d.Write("q.xml", "<all>"+tier)
		for range 2 {
			d.run(0, append([]string{"p.xml", "q.xml", "--restart"}, args[1:]...)...)
		}
		// A program that answers without the list leaves the rows.
		d.Write("q.xml", `<all><o sku="x"><price>3</price></o></all>`+"\n")
		d.run(0, append([]string{"q.xml", "--exec", "cat"}, args[1:]...)...)
		d.expect(allTiers, "x|1|2")

		d.run(0, append(args, "--accept-changes")...)
		d.expect(allTiers)
	})
}

func TestTheElementsOfAListHaveAShape(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		args := words("o.jsonl --table offers --key sku --mode sync --child tiers=tier")
		night := func(fields string) { d.Write("o.jsonl", `{"sku":"A","tier":[{"min_qty":1,`+fields+"}]}\n") }
		night(`"price":"2.00 €","label":"a","currency":"EUR"`)
		d.run(0, args...)
		for fields, want := range map[string]string{
			`"price":"3.00 €","title":"b","currency":"EUR"`: "--map tiers.COLUMN=FIELD",
			`"price":"$3.00","label":"a","currency":"EUR"`:  `"tier.price" shows the currency`,
			`"price":"3.00","label":"a","currency":"USD"`:   `"tier.currency" shows the currency USD`,
		} {
			night(fields)
			d.refuse(1, args, want, "--accept-changes")
		}
		d.expect(allTiers, "A|1|2")
		night(`"price":"3.00 €","title":"b"`)
		d.run(0, append(args, "--map", "tiers.label=title")...)
		d.expect("SELECT label FROM tiers", "b")
	})
}

func TestTwoSpellingsOfAKeyInOneListAreAReject(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		d.shop("CREATE TABLE tags (id {id}, name {text} NOT NULL UNIQUE)", "INSERT INTO tags (name) VALUES ('red')",
			`CREATE TABLE offer_tags (offer_id INT NOT NULL, tag_id INT NOT NULL, PRIMARY KEY (offer_id, tag_id),
				FOREIGN KEY (offer_id) REFERENCES offers (id), FOREIGN KEY (tag_id) REFERENCES tags (id))`,
			`CREATE TABLE words (offer_id INT NOT NULL, word {text} NOT NULL, PRIMARY KEY (offer_id, word),
				FOREIGN KEY (offer_id) REFERENCES offers (id))`)
		d.Write("o.csv", "sku,tags\nA,red;RED\nB,red;red\nC,neu;NEU\nD,red;big\nE,big;RED\n")
		for _, c := range []struct{ flags, column, counts string }{
			{"offer_tags=tags --lookup offer_tags.tag_id=tags.name --create-missing offer_tags.tag_id", "tag_id",
				" created 1"},
			{"words=tags", "word", ""},
		} {
			args := append(words("o.csv --table offers --key sku --name "+c.column+" --child "+c.flags),
				"--set", `tags=split(tags, ";")`)
			r := d.rehearse(3, "offers tags offer_tags words", args...)
			d.expectCounts(r, "read 5 written 2 rejected 3"+c.counts)
			same := fmt.Sprintf("element 2: it has the same %s as element 1", c.column)
			d.expectRejects(r, same, same, same)
		}
		d.expect("SELECT name FROM tags ORDER BY name", "big", "red")
	})
}

func TestEveryUniqueIndexOfAChildTableJudgesAList(t *testing.T) {
	childDesk(t, func(t *testing.T, d *desk) {
		d.shop(`CREATE TABLE words (offer_id INT NOT NULL, pos INT NOT NULL, word {text}, code INT,
			PRIMARY KEY (offer_id, pos), UNIQUE (offer_id, word), UNIQUE (offer_id, code),
			FOREIGN KEY (offer_id) REFERENCES offers (id))`)
		d.Write("o.jsonl", `{"sku":"A","l":[{"pos":1,"word":"red"},{"pos":2,"word":"RED"}]}
{"sku":"B","l":[{"pos":1,"code":7},{"pos":2,"code":7}]}
{"sku":"C","l":[{"pos":1,"word":"red","code":7},{"pos":2,"word":"big"},{"pos":3},{"pos":4}]}
`)
		r := d.rehearse(3, "offers words", words("o.jsonl --table offers --key sku --child words=l")...)
		d.expectCounts(r, "read 3 written 1 rejected 2")
		d.expectRejects(r, "the same word as element 1", "the same code as element 1")
		d.expect("SELECT COUNT(*) FROM words", "4")
	})
}

func TestAWrappedListIsNamedRightly(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.shop(brandsTable, productsTable, offersTable, tiersTable)
	const tier = "<tier><min_qty>%d</min_qty><price>2</price></tier>"
	const flags = " --table offers --key sku --child tiers="
	one := fmt.Sprintf(`<o sku="A"><tiers>`+tier+"</tiers></o>", 1)
	d.Write("o.xml", "<all>"+one+strings.Replace(one, "A", "B", 1)+`<o sku="C"><tiers/></o></all>`+"\n")
	if p := d.refuse(0, words("o.xml"+flags+"tier")); strings.Contains(p.Stderr(), "left out") {
		t.Fatal(p.Stderr())
	}
	d.expect(allTiers, "A|1|2", "B|1|2")
	d.expect("SELECT COUNT(price) FROM offers", "0") // a tier's price is not the offer's
	d.Write("p.xml", fmt.Sprintf("<all>"+one+`<o sku="B"><tiers>`+tier+tier+"</tiers></o></all>\n", 1, 2))
	d.refuse(2, words("p.xml"+flags+"tiers"), "use --child tiers=tier")
	for _, path := range words("tiers/tier tiers.tier Tiers.Tier") {
		mustNotSay(t, d.refuse(0, words("p.xml --name "+path+flags+path)), "left out")
		d.expect(allTiers, "A|1|2", "B|1|2", "B|2|2")
	}
	d.Write("o.jsonl", `{"sku":"A","tiers":{"tier":[{"min_qty":5,"price":2}]}}`+"\n")
	d.refuse(2, words("o.jsonl"+flags+"tiers"), "use --child tiers=tiers.tier")
	d.run(0, words("o.jsonl"+flags+"tiers.tier")...)
	d.expect(allTiers, "A|5|2", "B|1|2", "B|2|2")
}
