package xml_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/document"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestXMLFindsItsRecords(t *testing.T) {
	const items = `<item><a>1</a></item><item><a>2</a></item>`
	two := []string{"1: a=1", "2: a=2"}
	Check(t, "a.xml", []Example{
		{Name: "empty file"},
		{Name: "empty root", Content: `<?xml version="1.0"?><items/>`},
		{Name: "empty list", Content: `<root><items></items></root>`},
		{Name: "an error page", Content: `<error>no such feed</error>`, Want: []string{"1: error=no such feed"}},
		{Name: "minified", Content: `<r>` + items + `</r>`, Want: two},
		{Name: "indented", Content: "<r>\r\n <item>\r\n  <a>\r\n 1\r\n </a>\r\n </item>\r\n" +
			" <item><a>2</a></item>\r\n</r>\r\n", Want: []string{"2: a=1", "7: a=2"}},
		{Name: "after a header", Content: `<r><head><v>1</v></head><list>` + items + `</list></r>`, Want: two},
		{Name: "no root", Content: items, Want: two},
		{Name: "attributes alone", Content: `<r><row a="1"/><row a='2'/></r>`, Want: two},
		{Name: "plain values", Content: `<r><a>1</a><a>2</a></r>`, Want: two},
		{Name: "a list of one", Content: `<items><item><a>1</a><t>1</t><t>2</t></item></items>`,
			Want: []string{`1: a=1 t=json:["1","2"]`}},
		{Name: "a list of one list", Content: `<lists><list>` + items + `</list></lists>`, Want: two},
		{Name: "either", Content: `<lists><list><n>x</n>` + items + `</list></lists>`,
			Fails: []string{"--record (", "list", "item"}},
		{Name: "one record", Content: `<r><p><a>1</a><b>2</b></p></r>`, Want: []string{"1: a=1 b=2"}},
		{Name: "key and value pairs",
			Content: `<r><map><e><key>a</key><value>1</value></e><e><key>b</key><value>2</value></e></map></r>`,
			Want:    []string{"1: a=1 b=2"}},
		{Name: "MySQL's XML", Content: `<resultset statement="s"><row><field name="a">1</field><field name="b" ` +
			`xsi:nil="true"/></row></resultset>`, Want: []string{"1: a=1 b=null"}},
		{Name: "RSS of one item", Content: `<rss><channel><title>t</title><item><a>1</a></item></channel></rss>`,
			Want: two[:1]},
		{Name: "BMEcat of none", Content: `<BMECAT><HEADER>` + items + `</HEADER><T_UPDATE_PRICES/></BMECAT>`},
		{Name: "not obvious", Content: `<r>` + items + `<g><x>1</x></g><g><x>2</x></g></r>`,
			Fails: []string{"--record (item, g"}},
		{Name: "named", Content: `<r><g><x:Item><a>1</a></x:Item></g><item><a>2</a></item></r>`,
			Reading: job.Reading{Record: "item"}, Want: two},
		{Name: "named by path", Content: `<r><item/><g>` + items + `</g></r>`, Reading: job.Reading{Record: "g/item"},
			Want: two},
		{Name: "named wrongly", Content: `<r>` + items + `</r>`, Reading: job.Reading{Record: "product"},
			Fails: []string{"no <product>", "item"}},
		{
			Name: "guess proved wrong",
			Content: `<r>` + strings.Repeat(items, document.SniffBytes/10) +
				strings.Repeat(`<other><a>1</a></other>`, document.SniffBytes/10) + `</r>`,
			Fails: []string{"--record (item, other)"},
		},
		{Name: "cut in a record", Content: "<r>" + items + "\n<item><a>", Fails: []string{"a.xml:2: ", "cut short"}},
		{Name: "cut after a record", Content: "<r>" + items, Fails: []string{"cut short"}},
		{Name: "cut before the root", Content: `<?xml version="1.0"?>` + "\n", Fails: []string{"cut short"}},
		{Name: "not XML", Content: "\nsku,name\n", Fails: []string{"a.xml:2: ", "not XML"}},
		{Name: "too deep", Content: strings.Repeat("<a>", 1000), Fails: []string{"limit of 100"}},
	})
}

func TestXMLFields(t *testing.T) {
	secret := Save(t, filepath.Join(t.TempDir(), "secret"), "secret")
	examples := []Example{
		{Name: "paths", Content: `<i id="1"><p cur="EUR">2</p><d><e>x</e></d><z/></i>`,
			Want: []string{"1: id=1 p=2 p.cur=EUR d.e=x z="}},
		{Name: "namespaces", Content: `<i xmlns="u" xmlns:g="v"><g:a>1</g:a><b xsi:nil="true"/></i>`,
			Want: []string{"1: a=1 b=null"}},
		{Name: "names that meet", Content: `<i id="1"><id>2</id><g:id>3</g:id></i>`,
			Want: []string{"1: @id=1 id=2 g:id=3"}},
		{Name: "CDATA", Content: "<i><a>\n <![CDATA[ </i> &amp; ]]>\n</a><!-- </i> --></i>",
			Want: []string{"1: a= </i> &amp; "}},
		{Name: "entities", Content: `<i t="a&quot;>"><a>&lt;&#228;&#x20AC;&eacute;</a></i>`,
			Want: []string{`1: t=a"> a=<ä€é`}},
		{Name: "markup in text", Content: `<i><a>x <b>y</b> z</a></i>`, Want: []string{"1: a=x <b>y</b> z"}},
		{Name: "stray text", Content: `<i><a>1</a>><b>2</b></i>`, Want: []string{"1: a=1 b=2 i=<a>1</a>><b>2</b>"}},
		{Name: "stray text further in", Content: `<i><d><a>1</a></d></i><i><d>x<a>2</a></d></i>`, Want: []string{
			"1: d.a=1", "2: d.a=2 d=x<a>2</a>",
		}},
		{Name: "no-break spaces", Content: "<i><a>1</a>\u00a0<d>\n\u00a0<b>2</b></d></i>",
			Want: []string{"1: a=1 d.b=2"}},
		{Name: "named columns", Content: `<i><column name="a">NULL</column><column name="b"/></i>`,
			Want: []string{"1: a=NULL b="}},
		{Name: "CDATA that quotes CDATA", Content: `<i><a><![CDATA[<b><![CDATA[x]]]]><![CDATA[></b>]]></a></i>`,
			Want: []string{
				"1: a=<b><![CDATA[x]]></b>",
			}},
		{Name: "CDATA that runs on", Content: `<i><a><![CDATA[1]] ></a></i><i><a><![CDATA[2]]></a></i>`, Want: []string{
			"1: rejected: not valid XML: a CDATA section is not closed with ]]>",
		}},
		{Name: "its own name inside", Content: `<i><i>1</i></i>`, Want: []string{"1: i=1"}},
		{Name: "repeats", Content: `<i><t>1</t><a>x</a><t n="m">2</t></i><i><t>3</t></i>`, Want: []string{
			`1: t=json:["1",{"n":"m","#text":"2"}] a=x`, `2: t=json:["3"]`,
		}},
		{
			Name: "mapped paths", Content: `<i><d><e>x</e><t><p>1</p></t><t><p>2</p></t></d></i>`,
			Reading: job.Reading{Paths: []string{"e", "d/e", "d.t.1.p", "t[0].p", "t.p", "none"}},
			Want:    []string{`1: d.e=x d.t=json:[{"p":"1"},{"p":"2"}] e=x d.t.1.p=2 t[0].p=1 t.p=json:["1","2"]`},
		},
		{Name: "bad records", Content: `<i><a>x & y</a></i><i><a>1<br></a></i><i><a>1 < 2</a></i><i><a>ok</a></i>`,
			Want: []string{
				"1: rejected: not valid XML: an & stands alone; XML writes it as &amp;",
				"2: rejected: not valid XML: </a> does not close the open element <br>",
				"3: rejected: not valid XML: a < starts no tag; XML writes it as &lt;", "4: a=ok",
			}},
		{
			Name:    "external entity",
			Content: fmt.Sprintf(`<!DOCTYPE i [<!ENTITY x SYSTEM "file://%s">]><i><a>&x;</a></i>`, secret),
			Want: []string{"1: rejected: not valid XML: &x; " +
				"is not a character, and entities of a DTD are never expanded"},
		},
		{Name: "declared encoding", Content: "<?xml version='1.0' encoding='ISO-8859-1'?><i><a>K\xe4se</a></i>",
			Want: []string{"1: a=Käse"}},
		{Name: "UTF-16", Content: UTF16LE("\ufeff<?xml version='1.0' encoding='UTF-16'?><i><a>Käse</a></i>"),
			Want: []string{"1: a=Käse"}},
		{Name: "invalid text", Content: "<i>\n<a>K\xe4se</a></i>", Fails: []string{"a.xml:2: ", "--encoding"}},
	}
	for i := range examples {
		examples[i].Reading.Record = "i"
	}
	Check(t, "a.xml", examples)
}
