package document_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/files"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// choice is a document, what the job knows of it, and what must come of that.
type choice struct {
	name, content string
	record        string // --record
	names, last   string // the evidence
	count         int    // of records
	part, note    string
	fails         string
}

func checkChoices(t *testing.T, file string, choices []choice) {
	for _, c := range choices {
		t.Run(c.name, func(t *testing.T) {
			src := SourceOf(t, file, c.content, job.Reading{Record: c.record})
			files.Expect(src, &source.Evidence{Names: strings.Fields(c.names), Part: c.last})
			got := Read(t, src, job.Watermark{}, WholeCuts)
			if c.fails != "" {
				WantError(t, got.Err, c.fails)
				return
			}
			Must(t, got.Err)
			notes := strings.Join(got.Notes, "\n")
			if len(got.Records) != c.count || got.Layout.Part != c.part || !strings.Contains(notes, c.note) ||
				c.note == "" && notes != "" {
				t.Fatalf("got %d records in %q, and the notes %q", len(got.Records), got.Layout.Part, notes)
			}
		})
	}
}

// repeated returns n pieces of text, with the numbers from 1 in the place of #.
func repeated(n int, piece string) string {
	var all strings.Builder
	for i := 1; i <= n; i++ {
		all.WriteString(strings.ReplaceAll(piece, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func inElement(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

// padding puts what follows it past the part of a document from which records are chosen.
var padding = strings.Repeat(" ", 2*document.SniffBytes)

func TestEveryXMLRecordIsAccountedFor(t *testing.T) {
	const product = "<p><sku>S#</sku><name>N</name><price>1</price></p>"
	in, many, few := inElement, repeated(95, product), repeated(5, product)
	nested := in("c", in("cat", many, in("cat", few)))
	late := in("c", in("new", many), padding, "\n", in("sale", few))
	bundles := strings.ReplaceAll(few, "p>", "bundle>")
	slipped := in("c", few, "\n<p><sku>A</sku>", repeated(1, product), "</p>")
	checkChoices(t, "a.xml", []choice{
		{
			name: "a nested group", content: nested,
			fails: "also c/cat/cat/p; give --record p to read every <p>, or --record c/cat/p",
		},
		{name: "as last time", content: nested, last: "c/cat/p", names: "sku name price", fails: "give --record p"},
		{name: "all by name", content: nested, record: "p", count: 100},
		{name: "some by path", content: nested, record: "c/cat/p", count: 95, note: "5 of c/cat/cat/p"},
		{
			name: "a late group", content: late,
			fails: "a.xml:2: the records seemed to be c/new/p, but there is also c/sale/p",
		},
		{name: "one in another case", content: in("c", many, `<P sku="A"/>`), fails: "give --record P"},
		{
			name: "one that wraps its like", content: in("c", `<p sku="A">`, repeated(9, `<p sku="S#"/>`), "</p>"),
			fails: "also c/p;",
		},
		{name: "a wrapper of their name", content: in("p", few), count: 5, part: "p/p"},
		{name: "their name on plain text", content: in("c", in("head", "<p>Shop 1.0</p>"), few), count: 5, part: "c/p"},
		{
			name: "plain values elsewhere", content: in("c", repeated(9, "<p>#</p>"), padding, in("x", "<p>0</p>")),
			fails: "also c/x/p",
		},
		{
			name: "their like under another name", content: in("c", many, padding, in("x", bundles)),
			fails: "--record (p, bundle)",
		},
		{name: "one of their like", content: in("c", few, `<q sku="A" name="B" price="2"/>`), fails: "--record (p, q)"},
		{
			name: "the same, by name", content: in("c", few, `<q sku="A" name="B" price="2"/>`), record: "p", count: 5,
			note: "1 of c/q",
		},
		{name: "a slipped end tag", content: slipped, fails: "a.xml:2: this <p> has another right inside it"},
		{
			name: "a tree, by name", content: slipped, record: "p", count: 6,
			note: "a.xml:2: a record right inside another",
		},
		{
			name: "their name further in", content: in("c", repeated(3, `<p id="#"><see><p id="0"/></see></p>`)),
			count: 3, part: "c/p",
		},
		{
			name: "text between them", content: in("c", few, "\np sku='A'/>"), count: 5, part: "c/p",
			note: "a.xml:2: text between",
		},
		{name: "none near the start", content: in("c", padding, few), fails: "no records near the start"},
		{name: "none at all", content: in("c"), last: "c/p", part: "c/p"},
		{
			name: "RSS", content: in("rss", in("channel", "<item><a>1</a></item>"), "<item><a>2</a></item>"),
			fails: "also rss/item",
		},
	})
}

func TestEvidenceChoosesAmongXMLLists(t *testing.T) {
	const (
		category = `<category id="#" parentId="0">Tools</category>`
		offer    = `<offer id="#"><name>N</name><price>1</price><url>u</url></offer>`
		columns  = "id name price url"
	)
	in := inElement
	shop := func(categories int, between string, offers int) string {
		return in("shop", in("categories", repeated(categories, category)), between,
			in("offers", repeated(offers, offer)))
	}
	const offers, categories = "shop/offers/offer", "shop/categories/category"
	groups := in("c", repeated(2, in("cat", "<name>C</name>", repeated(3, offer))))
	schema := in("schema", repeated(2, `<field Field="a" Type="int" Null="NO" Key="" Extra=""/>`))
	checkChoices(t, "a.xml", []choice{
		{
			name: "the table's fields", content: shop(60, "", 5), names: columns, count: 5, part: offers,
			note: "60 of " + categories,
		},
		{name: "a list of one", content: shop(60, "", 1), names: columns, count: 1, part: offers, note: "60 of"},
		{
			name: "the other table's", content: shop(60, "", 50), names: "id parent_id category", count: 60,
			part: categories, note: "50 of",
		},
		{
			name: "a path of --map", content: shop(60, "", 5), names: "cost price.0 URL", count: 5, part: offers,
			note: "60 of",
		},
		{name: "no table", content: shop(60, "", 5), fails: "--record (category, offer)"},
		{name: "only a key", content: shop(60, "", 5), names: "id", fails: "--record (category, offer)"},
		{
			name: "both fit", content: shop(60, "", 5), names: "id parent_id name price",
			fails: "--record (offer, category)",
		},
		{
			name: "offers past the start", content: shop(60, padding, 5), names: columns,
			fails: "--record (offer, category)",
		},
		{name: "one past the start", content: shop(60, padding, 1), names: columns, fails: "offer, category)"},
		{name: "mostly offers", content: shop(5, "", 60), count: 60, part: offers, note: "5 of " + categories},
		{name: "as last time", content: shop(60, "", 5), last: offers, count: 5, part: offers, note: "60 of"},
		{name: "not as last time", content: shop(0, "", 5), last: "shop/offer", count: 5, part: offers},
		{name: "lists in the records fit better", content: groups, names: columns, fails: "--record (offer, cat)"},
		{name: "the records fit as well", content: groups, names: "name offer", count: 2, part: "c/cat"},
		{
			name: "a wide schema first", content: in("d", schema, repeated(50, `<row a="#"/>`)), count: 50,
			part: "d/row", note: "2 of d/schema/field",
		},
		{
			name: "a header is no list", content: in("c", in("head", "<name>x</name>"), repeated(2, offer)),
			names: "name cost", count: 2, part: "c/offer",
		},
	})
}

func TestOutlineIsBounded(t *testing.T) {
	names := repeated(40, "<"+strings.Repeat("n", document.MaxOutline/64)+"#/>")
	content := inElement("c", repeated(2, `<p a="#"/>`), padding, names)
	checkChoices(t, "a.xml", []choice{
		{name: "guessed", content: content, fails: "much of the XML lies outside of c/p"},
		{name: "named", content: content, record: "p", count: 2},
	})
	content = `{"p":[{"a":1}],` + padding + repeated(40, `"`+strings.Repeat("n", document.MaxOutline/64)+`#":1,`) + "}"
	checkChoices(t, "a.json", []choice{
		{name: "guessed", content: content, fails: `much of the JSON lies outside of "p"`},
		{name: "named", content: content, record: "p", count: 1},
	})
}

func TestOneRepeatChangesNoOtherRecord(t *testing.T) {
	const lone, twice = `<p><name>A</name><d><ean>1</ean></d></p>`, `<p><name>B</name><name>C</name><d/><d/></p>`
	columns := []string{"name", "ean"}
	for _, c := range []struct {
		content, want string
		evidence      source.Evidence
	}{
		{lone + twice, `1: name=A d.ean=1`, source.Evidence{Names: columns, Scalars: columns}},
		{lone + twice, `1: name=A d=json:[{"ean":"1"}]`,
			source.Evidence{Names: append(columns, "d"), Scalars: columns}},
		{lone + twice, `1: name=json:["A"] d=json:[{"ean":"1"}]`, source.Evidence{}},
		{lone + twice + twice, `1: name=json:["A"] d=json:[{"ean":"1"}]`,
			source.Evidence{Names: columns, Scalars: columns}},
	} {
		src := SourceOf(t, "a.xml", c.content, job.Reading{Record: "p"})
		files.Expect(src, &c.evidence)
		WantLines(t, Read(t, src, job.Watermark{}, WholeCuts).Records[:1], c.want)
	}
}

func TestPHPMyAdminExport(t *testing.T) {
	const (
		schema = `<pma:structure_schemas><pma:database name="shop">` +
			`<pma:table name="users">CREATE TABLE users (id int)</pma:table></pma:database></pma:structure_schemas>`
		ann = `<table name="users"><column name="id">1</column><column name="name">Ann</column></table>`
		nul = `<table name="users"><column name="id">2</column><column name="name">NULL</column></table>`
	)
	export := func(rows ...string) string {
		return inElement("pma_xml_export", schema, `<database name="shop"><!-- Table users -->`,
			strings.Join(rows, "\n"), "</database>")
	}
	Check(t, "a.xml", []Example{
		{Name: "rows", Content: export(ann, nul), Want: []string{"1: id=1 name=Ann", "2: id=2 name=null"}},
		{Name: "one row", Content: export(ann), Want: []string{"1: id=1 name=Ann"}},
		{Name: "no row", Content: export()},
		{
			Name: "two tables", Content: export(ann, strings.Replace(nul, "users", "orders", 1)),
			Fails: []string{"a.xml:2: ", "another table"},
		},
	})
}

func TestEveryJSONRecordIsAccountedFor(t *testing.T) {
	const (
		items      = `[{"sku":"A","name":"N","price":1},{"sku":"B","name":"N","price":2}]`
		categories = `[{"id":1,"title":"T"},{"id":2,"title":"T"},{"id":3,"title":"T"}]`
		columns    = "sku name price"
	)
	beside := func(member string) string { return `{"items":` + items + "," + padding + "\n" + member + "}" }
	both := `{"categories":` + categories + `,"items":` + items + "}"
	nested := beside(`"groups":[{"id":1,"items":` + items + "}]")
	checkChoices(t, "a.json", []choice{
		{
			name: "a second array", content: beside(`"sale":` + items), names: columns, last: "items",
			fails: "--record (items, sale)",
		},
		{
			name: "with few of the fields", content: beside(`"gone":[{"sku":"C"}]`), names: columns,
			fails: "--record (items, gone)",
		},
		{name: "a level deeper", content: beside(`"sale":[` + items + "]"), fails: "--record (items, sale)"},
		{name: "after a null", content: beside(`"sale":[null,{"sku":"C"}]`), fails: "--record (items, sale)"},
		{
			name: "far down", content: beside(repeated(12, `"a":{`) + `"b":` + items + repeated(12, "}")),
			fails: "a.a.b)",
		},
		{
			name: "in another array", content: nested, names: columns,
			fails: "a.json:2: there are records in items, and also in groups.items",
		},
		{
			name: "the same, by name", content: nested, record: "items",
			fails: "give --record '$..items' to read every such array, or --record '$.items'",
		},
		{name: "all by name", content: nested, record: "$..items", count: 4},
		{name: "some by path", content: nested, record: "$.items", count: 2, note: `1 in "groups"`},
		{
			name: "only in other arrays", content: `{"groups":[{"items":` + items + `},{"items":` + items + "}]}",
			record: "items", count: 4,
		},
		{
			name: "one object beside them", content: beside(`"top":{"sku":"C","name":"N","price":3}`), count: 2,
			part: "items", note: `1 in "top"`,
		},
		{name: "a document after them", content: beside(`"n":2`) + items, fails: `a.json:2: this value has no "items"`},
		{name: "a header", content: beside(`"meta":{"n":2,"tags":["a"]}`), count: 2, part: "items"},
		{name: "the table's fields", content: both, names: columns, count: 2, part: "items", note: `3 in "categories"`},
		{name: "no table", content: both, fails: "--record (categories, items)"},
		{
			name: "lists in the records fit better", content: `{"groups":[{"name":"G","items":` + items + "}]}",
			names: columns, fails: "(groups.items, groups)",
		},
		{name: "none today", content: `{"n":0,"items":[],"errors":[]}`, last: "items", part: "items"},
		{name: "not as last time", content: `{"data":` + items + "}", last: "items", count: 2, part: "data"},
		{name: "no wrapper", content: items, last: "items", count: 2},
	})
}
