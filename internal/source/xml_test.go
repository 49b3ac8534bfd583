package source

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestXMLFindsItsRecords(t *testing.T) {
	const items = `<item><a>1</a></item><item><a>2</a></item>`
	two := []string{"1: a=1", "2: a=2"}
	check(t, "a.xml", []example{
		{name: "empty file"},
		{name: "empty root", content: `<?xml version="1.0"?><items/>`},
		{name: "empty list", content: `<root><items></items></root>`},
		{name: "an error page", content: `<error>no such feed</error>`, want: []string{"1: error=no such feed"}},
		{name: "minified", content: `<r>` + items + `</r>`, want: two},
		{name: "indented", content: "<r>\r\n <item>\r\n  <a>\r\n 1\r\n </a>\r\n </item>\r\n <item><a>2</a></item>\r\n</r>\r\n", want: []string{"2: a=1", "7: a=2"}},
		{name: "after a header", content: `<r><head><v>1</v></head><list>` + items + `</list></r>`, want: two},
		{name: "no root", content: items, want: two},
		{name: "attributes alone", content: `<r><row a="1"/><row a='2'/></r>`, want: two},
		{name: "plain values", content: `<r><a>1</a><a>2</a></r>`, want: two},
		{name: "a list of one", content: `<items><item><a>1</a><t>1</t><t>2</t></item></items>`, want: []string{`1: a=1 t=json:["1","2"]`}},
		{name: "a list of one list", content: `<lists><list>` + items + `</list></lists>`, want: two},
		{name: "either", content: `<lists><list><n>x</n>` + items + `</list></lists>`, fails: []string{"--record (", "list", "item"}},
		{name: "one record", content: `<r><p><a>1</a><b>2</b></p></r>`, want: []string{"1: a=1 b=2"}},
		{name: "key and value pairs", content: `<r><map><e><key>a</key><value>1</value></e><e><key>b</key><value>2</value></e></map></r>`, want: []string{"1: a=1 b=2"}},
		{name: "MySQL's XML", content: `<resultset statement="s"><row><field name="a">1</field><field name="b" xsi:nil="true"/></row></resultset>`, want: []string{"1: a=1 b=null"}},
		{name: "RSS of one item", content: `<rss><channel><title>t</title><item><a>1</a></item></channel></rss>`, want: two[:1]},
		{name: "BMEcat of none", content: `<BMECAT><HEADER>` + items + `</HEADER><T_UPDATE_PRICES/></BMECAT>`},
		{name: "not obvious", content: `<r>` + items + `<g><x>1</x></g><g><x>2</x></g></r>`, fails: []string{"--record (item, g"}},
		{name: "named", content: `<r><g><x:Item><a>1</a></x:Item></g><item><a>2</a></item></r>`, reading: job.Reading{Record: "item"}, want: two},
		{name: "named by path", content: `<r><item/><g>` + items + `</g></r>`, reading: job.Reading{Record: "g/item"}, want: two},
		{name: "named wrongly", content: `<r>` + items + `</r>`, reading: job.Reading{Record: "product"}, fails: []string{"no <product>", "item"}},
		{
			name:    "guess proved wrong",
			content: `<r>` + strings.Repeat(items, sniffBytes/10) + strings.Repeat(`<other><a>1</a></other>`, sniffBytes/10) + `</r>`,
			fails:   []string{"--record (item, other)"},
		},
		{name: "cut in a record", content: "<r>" + items + "\n<item><a>", fails: []string{"a.xml:2: ", "cut short"}},
		{name: "cut after a record", content: "<r>" + items, fails: []string{"cut short"}},
		{name: "cut before the root", content: `<?xml version="1.0"?>` + "\n", fails: []string{"cut short"}},
		{name: "not XML", content: "\nsku,name\n", fails: []string{"a.xml:2: ", "not XML"}},
		{name: "too deep", content: strings.Repeat("<a>", 1000), fails: []string{"limit of 100"}},
	})
}

func TestXMLFields(t *testing.T) {
	secret := save(t, filepath.Join(t.TempDir(), "secret"), "secret")
	examples := []example{
		{name: "paths", content: `<i id="1"><p cur="EUR">2</p><d><e>x</e></d><z/></i>`, want: []string{"1: id=1 p=2 p.cur=EUR d.e=x z="}},
		{name: "namespaces", content: `<i xmlns="u" xmlns:g="v"><g:a>1</g:a><b xsi:nil="true"/></i>`, want: []string{"1: a=1 b=null"}},
		{name: "names that meet", content: `<i id="1"><id>2</id><g:id>3</g:id></i>`, want: []string{"1: @id=1 id=2 g:id=3"}},
		{name: "CDATA", content: "<i><a>\n <![CDATA[ </i> &amp; ]]>\n</a><!-- </i> --></i>", want: []string{"1: a= </i> &amp; "}},
		{name: "entities", content: `<i t="a&quot;>"><a>&lt;&#228;&#x20AC;&eacute;</a></i>`, want: []string{`1: t=a"> a=<ä€é`}},
		{name: "markup in text", content: `<i><a>x <b>y</b> z</a></i>`, want: []string{"1: a=x <b>y</b> z"}},
		{name: "stray text", content: `<i><a>1</a>><b>2</b></i>`, want: []string{"1: a=1 b=2 i=<a>1</a>><b>2</b>"}},
		{name: "stray text further in", content: `<i><d><a>1</a></d></i><i><d>x<a>2</a></d></i>`, want: []string{
			"1: d.a=1", "2: d.a=2 d=x<a>2</a>",
		}},
		{name: "no-break spaces", content: "<i><a>1</a>\u00a0<d>\n\u00a0<b>2</b></d></i>", want: []string{"1: a=1 d.b=2"}},
		{name: "named columns", content: `<i><column name="a">NULL</column><column name="b"/></i>`, want: []string{"1: a=NULL b="}},
		{name: "CDATA that quotes CDATA", content: `<i><a><![CDATA[<b><![CDATA[x]]]]><![CDATA[></b>]]></a></i>`, want: []string{
			"1: a=<b><![CDATA[x]]></b>",
		}},
		{name: "CDATA that runs on", content: `<i><a><![CDATA[1]] ></a></i><i><a><![CDATA[2]]></a></i>`, want: []string{
			"1: rejected: not valid XML: a CDATA section is not closed with ]]>",
		}},
		{name: "its own name inside", content: `<i><i>1</i></i>`, want: []string{"1: i=1"}},
		{name: "repeats", content: `<i><t>1</t><a>x</a><t n="m">2</t></i><i><t>3</t></i>`, want: []string{
			`1: t=json:["1",{"n":"m","#text":"2"}] a=x`, `2: t=json:["3"]`,
		}},
		{
			name: "mapped paths", content: `<i><d><e>x</e><t><p>1</p></t><t><p>2</p></t></d></i>`,
			reading: job.Reading{Paths: []string{"e", "d/e", "d.t.1.p", "t[0].p", "t.p", "none"}},
			want:    []string{`1: d.e=x d.t=json:[{"p":"1"},{"p":"2"}] e=x d.t.1.p=2 t[0].p=1 t.p=json:["1","2"]`},
		},
		{name: "bad records", content: `<i><a>x & y</a></i><i><a>1<br></a></i><i><a>1 < 2</a></i><i><a>ok</a></i>`, want: []string{
			"1: rejected: not valid XML: an & stands alone; XML writes it as &amp;",
			"2: rejected: not valid XML: </a> does not close the open element <br>",
			"3: rejected: not valid XML: a < starts no tag; XML writes it as &lt;", "4: a=ok",
		}},
		{
			name: "external entity", content: fmt.Sprintf(`<!DOCTYPE i [<!ENTITY x SYSTEM "file://%s">]><i><a>&x;</a></i>`, secret),
			want: []string{"1: rejected: not valid XML: &x; is not a character, and entities of a DTD are never expanded"},
		},
		{name: "declared encoding", content: "<?xml version='1.0' encoding='ISO-8859-1'?><i><a>K\xe4se</a></i>", want: []string{"1: a=Käse"}},
		{name: "UTF-16", content: utf16LE("\ufeff<?xml version='1.0' encoding='UTF-16'?><i><a>Käse</a></i>"), want: []string{"1: a=Käse"}},
		{name: "invalid text", content: "<i>\n<a>K\xe4se</a></i>", fails: []string{"a.xml:2: ", "--encoding"}},
	}
	for i := range examples {
		examples[i].reading.Record = "i"
	}
	check(t, "a.xml", examples)
}
