package csv_test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/header"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "sku,name,price\nA1,Käse,12.50\nB2,Tea,3\n"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, content := range map[string]string{
		"clean":                         clean,
		"no final newline":              strings.TrimSpace(clean),
		"CRLF":                          with("\n", "\r\n"),
		"doubled CR":                    with("\n", "\r\r\n"),
		"lone CR":                       with("\n", "\r"),
		"byte-order mark":               "\ufeff" + clean,
		"UTF-16":                        UTF16LE("\ufeff" + clean),
		"semicolons":                    with(",", ";"),
		"tabs":                          with(",", "\t"),
		"bars":                          with(",", "|"),
		"sep line":                      "sep=~\r\n" + with(",", "~"),
		"comment":                       "# made by a, b, and c\n" + clean,
		"title":                         "Price list\n\n" + clean,
		"title with a comma":            "Prices, March\n" + clean,
		"padded titles":                 "Price list,,\nCreated,2026-01-31,\n,,\n" + clean,
		"title with other separator":    "Prices, March, final\n" + with(",", ";"),
		"empty rows":                    "\n,,\n" + with("\nB", "\n\n,,\n \n\"\",\"\",\"\"\nB") + ",,\n\n\x1a",
		"trailing separators":           with("\n", ",\n"),
		"trailing separator in header":  with("price\n", "price,\n"),
		"trailing separators in rows":   with("0\n", "0,,\n", "3\n", "3,,\n"),
		"spaces around quotes":          with("Käse", ` "Käse" `, "sku,name", ` sku , "name"`),
		"spaces after separators":       with(",", ", "),
		"dashes below the header":       with("price\n", "price\n---,----,-----\n"),
		"no units":                      with("price\n", "price\n,-,-\n"),
		"merged cells above the header": "Article,,\n" + clean,
		"invisible characters":          with("name", "\u200bname\u00a0", "\nB", "\n\u00a0,\u00a0,\nB"),
		"aligned":                       with(",", "  | "),
		"empty column on the left":      "," + strings.TrimSuffix(with("\n", "\n,"), ","),
		"all quoted":                    `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
	} {
		t.Run(name, func(t *testing.T) {
			got := Load(t, "a.csv", content, job.Reading{})
			Must(t, got.Err)
			for i, shown := range got.Records {
				_, got.Records[i], _ = strings.Cut(shown, " ")
			}
			WantLines(t, got.Records, "sku=A1 name=Käse price=12.50", "sku=B2 name=Tea price=3")
		})
	}
}

func TestCSVFields(t *testing.T) {
	Check(t, "a.csv", []Example{
		{Name: "empty file"},
		{Name: "header alone", Content: "a,b"},
		{Name: "quoted newline", Content: "a,b\n\"x\r\ny\",1\nz,2\n", Want: []string{"2: a=x\r\ny b=1", "4: a=z b=2"}},
		{Name: "quote in an unquoted field", Content: "a,b\n5\" pipe,1\n6\" pipe,2\n",
			Want: []string{`2: a=5" pipe b=1`, `3: a=6" pipe b=2`}},
		{Name: "doubled quotes", Content: "a,b\n\"\"\"\",\"x\"\"y\"\n", Want: []string{`2: a=" b=x"y`}},
		{Name: "field that starts with a quoted word", Content: "a,b\n\"Big\" box,1\n",
			Want: []string{`2: a="Big" box b=1`}},
		{Name: "quotes not doubled", Content: "a,b\n\"5\" pipe\",1\nx,2\n", Want: []string{
			`2: rejected: field 1 has a quote inside its quotes; such a quote must be written as ""`, "3: a=x b=2",
		}},
		{Name: "quote never closed", Content: "a,b\nx,1\n\"y,2\nz,3\n", Fails: []string{"a.csv:3: ", "never closed"}},
		{Name: "quote closed by a later field's", Content: "a,b\n\"x\ny\",\"1\nz,\"3\"\n",
			Fails: []string{"a.csv:3: ", "never closed"}},
		{Name: "quote never closed in the header", Content: "\"a,b\nx,1\n",
			Fails: []string{"a.csv:1: ", "never closed"}},
		{Name: "backslashes and tabs", Content: "a,b,c\nC:\\new\\table,\\N,x\ty\n",
			Want: []string{"2: a=C:\\new\\table b=\\N c=x\ty"}},
		{Name: "ragged rows", Content: "a,b,c\n1,2\n1,2,3,4\n1,2,3\n1,x,y,\n1,2,\n", Want: []string{
			"2: rejected: the row has 2 fields instead of 3",
			`3: rejected: the row has 4 fields instead of 3; a value that holds "," must be in quotes`,
			"4: a=1 b=2 c=3",
			`5: rejected: the row has 4 fields instead of 3; a value that holds "," must be in quotes`,
			"6: a=1 b=2 c=",
		}},
		{Name: "decimal commas", Content: "a;b\n1,5;2,5\n3,5;4,5\n",
			Want: []string{"2: a=1,5 b=2,5", "3: a=3,5 b=4,5"}},
		{Name: "one column", Content: "name\nBob\na;b\nAl\n",
			Want: []string{"2: name=Bob", "3: name=a;b", "4: name=Al"}},
		{Name: "one column of a tsv", File: "a.tsv", Content: "name\nSmith, J\nDoe, J\n",
			Want: []string{"2: name=Smith, J", "3: name=Doe, J"}},
		{Name: "stated separator", Content: "a||b\n1|2||\"x||y\"\n", Reading: job.Reading{Delimiter: "||"},
			Want: []string{"2: a=1|2 b=x||y"}},
		{Name: "odd names", Content: "from,Order No.,`,,from\n1,2,3,4,5\n",
			Want: []string{"2: from=1 Order No.=2 `=3 column_4=4 from_2=5"}},
		{Name: "unnamed first column", Content: ",name\n0,Bob\n1,Al\n",
			Want: []string{"2: column_1=0 name=Bob", "3: column_1=1 name=Al"}},
		{Name: "spaces that are data", Content: "a,b\n x, y \n", Want: []string{"2: a= x b= y "}},
		{Name: "joined files", Content: "a,b\na,1\n\ufeff\"a\",b\nc,2\n", Want: []string{"2: a=a b=1", "4: a=c b=2"}},
		{Name: "guarded codes", Content: "a,b,c\n=\"007\",\"=\"\"08\"\"\",=\"x\"\n",
			Want: []string{`2: a=007 b=08 c=="x"`}},
		{Name: "JSON", Content: `[ {"a":1,"b":2}]`, Fails: []string{"a.csv:1: ", "--format json"}},
		{Name: "a web page", Content: "<!DOCTYPE html>\n<p>a, b", Fails: []string{"a.csv:1: ", "web page"}},
		{Name: "units", Content: "a,b,c\n,[kg],EUR\nx,1,2\n", Want: []string{"3: a=x b=1 c=2"}},
		{Name: "a size is no unit", Content: "size,price\nm,-\nxl,1\nxs,2\n",
			Want: []string{"2: size=m price=-", "3: size=xl price=1", "4: size=xs price=2"}},
		{Name: "labels above two columns", Content: "Client;Acme\nDate;2026-01-01\n\nsku;qty\nA;1\n",
			Want: []string{"5: sku=A qty=1"}},
		{Name: "heading between rows", Content: "sku;qty\nA;1\n\nTools;new\nB;2\n",
			Want: []string{"2: sku=A qty=1", "4: sku=Tools qty=new", "5: sku=B qty=2"}},
		{Name: "title above one column", Content: "List\n\nsku\n12\n", Want: []string{"4: sku=12"}},
		{Name: "one column with commas", Content: "name\nSmith, J\nDoe, K\n",
			Want: []string{"2: name=Smith, J", "3: name=Doe, K"}},
		{Name: "one column of prices", Content: "price\n1,5\n2,5\n", Want: []string{"2: price=1,5", "3: price=2,5"}},
		{Name: "lists in a column", Content: "a,b\nA,x|y|z\nB,p|q|r\nC,s,t|u|v\n", Want: []string{
			"2: a=A b=x|y|z", "3: a=B b=p|q|r",
			`4: rejected: the row has 3 fields instead of 2; a value that holds "," must be in quotes`,
		}},
		{Name: "groups of columns", Content: "Item,,Stock,\nsku,name,qty,min\nA,x,1,2\n",
			Want: []string{"3: sku=A name=x qty=1 min=2"}},
		{Name: "names merged over two rows", Content: "sku,name,Price,\n,,net,gross\nA,x,1,2\nB,y,3,4\n",
			Want: []string{
				"3: sku=A name=x net=1 gross=2", "4: sku=B name=y net=3 gross=4",
			}},
		{Name: "a label above an unnamed column", Content: "Created,2026-01-31\n,name,qty\nA,x,1\nB,y,2\n",
			Want: []string{
				"3: column_1=A name=x qty=1", "4: column_1=B name=y qty=2",
			}},
		{Name: "a counted total", Content: "a,b,c\nx,p,1\ny,q,2\nTotal (2 items),,3",
			Want: []string{"2: a=x b=p c=1", "3: a=y b=q c=2"}},
		{Name: "years as names", Content: "land,2025,2026\nPeru,1,2\n", Want: []string{"2: land=Peru 2025=1 2026=2"}},
		{Name: "windows-1252", Content: "a,b\nx,1\nK\xe4se,2\n", Fails: []string{"a.csv:3: ", "--encoding"}},
		{Name: "windows-1252 header", Content: "gr\xf6\xdfe,b\nx,1\n", Fails: []string{"a.csv:1: ", "--encoding"}},
		{Name: "stated encoding", Content: "a\n\x80 K\xe4se\n", Reading: job.Reading{Encoding: "cp1252"},
			Want: []string{"2: a=€ Käse"}},
		{Name: "wrong encoding", Content: "a\nx\n\x81\n", Reading: job.Reading{Encoding: "shift_jis"},
			Fails: []string{"a.csv:3: ", "not valid shift_jis"}},
		{Name: "UTF-16 without a mark", Content: UTF16LE("a,b\n1,2\n"), Fails: []string{"--encoding utf-16le"}},
		{Name: "too many fields", Content: strings.Repeat("a,", source.MaxFields) + "b\n",
			Fails: []string{"limit of 4096 fields"}},
	})
}

func TestCSVWithoutHeader(t *testing.T) {
	named := func(flag string) job.Reading { return job.Reading{Columns: flag} }
	const rows = "A1,Tea,3\nB2,Jam,4\n"
	message := []string{"a.csv:1: ", "looks like data", "--columns"}
	Check(t, "a.csv", []Example{
		{Name: "numbers", Content: rows, Fails: message},
		{Name: "dates", Content: "x,31.12.2026\n", Fails: message},
		{Name: "codes", Content: "SW7,Tea\nSW10,Jam\nSW11,Oil\n", Fails: message},
		{Name: "mail addresses", Content: "Bob,bob@example.com\n", Fails: message},
		{Name: "names", Content: rows, Reading: named("a, b,c"),
			Want: []string{"1: a=A1 b=Tea c=3", "2: a=B2 b=Jam c=4"}},
		{Name: "names with a gap", Content: rows, Reading: named("a,,c"), Want: []string{"1: a=A1 c=3", "2: a=B2 c=4"}},
		{Name: "positions", Content: rows + "C3,5\n", Reading: named("price=3,sku=1"), Want: []string{
			"1: price=3 sku=A1", "2: price=4 sku=B2", "3: rejected: the row has 2 fields, and the others have 3",
		}},
		{Name: "decimal commas", Content: "1,5;2,5\n", Reading: named("a,b"), Want: []string{"1: a=1,5 b=2,5"}},
		{Name: "trailing separator", Content: "x;1;\n", Reading: named("a,b"), Want: []string{"1: a=x b=1"}},
		{Name: "too few names", Content: rows, Reading: named("a,b"), Fails: []string{"3 fields", "names 2"}},
		{Name: "position past the end", Content: rows, Reading: named("a=9"), Fails: []string{"3 fields", "needs 9"}},
		{Name: "header of the same names", Content: "Title\nA,B\nx,y\n", Reading: named("a,b"),
			Want: []string{"3: a=x b=y"}},
		{Name: "a label above the header", Content: "Client;4711\n\na;b\nA;1,5\nB;2,5\n", Reading: named("a,b"),
			Want: []string{"4: a=A b=1,5", "5: a=B b=2,5"}},
		{Name: "wide titles", Content: "List,Acme\nNet,January\na,b\nA,1\n", Reading: named("a,b"),
			Want: []string{"4: a=A b=1"}},
		{Name: "a record above the header", Content: "A1,1\n\na,b\nA2,2\n", Reading: named("a=1,b=2"),
			Want: []string{"1: a=A1 b=1", "4: a=A2 b=2"}},
		{Name: "a word above numbers", Content: "Z,Oil,call\n" + rows, Reading: named("price=3"),
			Want: []string{"1: price=call", "2: price=3", "3: price=4"}},
		{Name: "a word that is a name", Content: "cat\nword\ndog\n", Reading: named("word"),
			Want: []string{"1: word=cat", "2: word=word", "3: word=dog"}},
		{Name: "a short row above a word that is a name", Content: "x,\nlamp,kind\ny,z\n", Reading: named("kind=2"),
			Want: []string{"1: kind=", "2: kind=kind", "3: kind=z"}},
	})
}

func TestDelimitedTextGetsAHint(t *testing.T) {
	for content, want := range map[string]bool{"a;b;c\n1;2;3": true, "Hello, world\nWell, then\n": false,
		"a;b\nplain\n": false} {
		hints := Load(t, "a.txt", content, job.Reading{}).Layout.Hints
		if got := strings.Contains(strings.Join(hints, ""), "--format csv"); got != want {
			t.Errorf("%q got the hints %q", content, hints)
		}
	}
}

func TestValueLeftOfTheTableIsNotDropped(t *testing.T) {
	got := Load(t, "a.csv", ",a,b\n"+strings.Repeat(",x,1\n", header.MaxRows)+"!,y,2\n", job.Reading{})
	WantLines(t, got.Records[header.MaxRows-1:], "61: a=x b=1", "62: rejected: "+header.LeftOfTable)
}

func TestTotalRowIsNamed(t *testing.T) {
	for content, want := range map[string]int{
		"a,b\nx,1\nTotal,1\n\n": 1, "a,b,c\nx,y,1\n,,1\n": 1, "a,b,c\nx,y,1\nPrices are net,,\n": 1,
		"a,b\nTotal,1\nTotal Oil,1\n": 0, "a,b,c\nx,y,1\nz,,\n": 0, "a,b,c\nx,y,1\nz,y,\"two\nmore lines\"\n": 0,
	} {
		if got := Load(t, "a.csv", content, job.Reading{}); len(got.Notes) != want || len(got.Records) != 2 {
			t.Errorf("%q gave %q and the notes %q", content, got.Records, got.Notes)
		}
	}
}

func TestHeaderInDoubtGetsAHint(t *testing.T) {
	hints := Load(t, "a.csv", "Nr,Preis\nA1,3\n", job.Reading{Columns: "sku,price"}).Layout.Hints
	if !strings.Contains(strings.Join(hints, ""), "line 1 looks like a header, and is read as a record") {
		t.Errorf("got the hints %q", hints)
	}
	for content, want := range map[string]bool{"bolt,steel\nnut,brass\n": true, "name,qty\njam,3\n": false} {
		if got := Load(t, "a.csv", content, job.Reading{}).Layout.Doubt; (got != "") != want {
			t.Errorf("%q got the doubt %q", content, got)
		}
	}
}
