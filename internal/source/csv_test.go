package source

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/towline/towline/internal/job"
)

func utf16LE(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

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
		"UTF-16":                        utf16LE("\ufeff" + clean),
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
			got := load(t, "a.csv", content, job.Reading{})
			must(t, got.err)
			for i, shown := range got.records {
				_, got.records[i], _ = strings.Cut(shown, " ")
			}
			wantLines(t, got.records, "sku=A1 name=Käse price=12.50", "sku=B2 name=Tea price=3")
		})
	}
}

func TestCSVFields(t *testing.T) {
	check(t, "a.csv", []example{
		{name: "empty file"},
		{name: "header alone", content: "a,b"},
		{name: "quoted newline", content: "a,b\n\"x\r\ny\",1\nz,2\n", want: []string{"2: a=x\r\ny b=1", "4: a=z b=2"}},
		{name: "quote in an unquoted field", content: "a,b\n5\" pipe,1\n6\" pipe,2\n", want: []string{`2: a=5" pipe b=1`, `3: a=6" pipe b=2`}},
		{name: "doubled quotes", content: "a,b\n\"\"\"\",\"x\"\"y\"\n", want: []string{`2: a=" b=x"y`}},
		{name: "field that starts with a quoted word", content: "a,b\n\"Big\" box,1\n", want: []string{`2: a="Big" box b=1`}},
		{name: "quotes not doubled", content: "a,b\n\"5\" pipe\",1\nx,2\n", want: []string{
			`2: rejected: field 1 has a quote inside its quotes; such a quote must be written as ""`, "3: a=x b=2",
		}},
		{name: "quote never closed", content: "a,b\nx,1\n\"y,2\nz,3\n", fails: []string{"a.csv:3: ", "never closed"}},
		{name: "quote closed by a later field's", content: "a,b\n\"x\ny\",\"1\nz,\"3\"\n", fails: []string{"a.csv:3: ", "never closed"}},
		{name: "quote never closed in the header", content: "\"a,b\nx,1\n", fails: []string{"a.csv:1: ", "never closed"}},
		{name: "backslashes and tabs", content: "a,b,c\nC:\\new\\table,\\N,x\ty\n", want: []string{"2: a=C:\\new\\table b=\\N c=x\ty"}},
		{name: "ragged rows", content: "a,b,c\n1,2\n1,2,3,4\n1,2,3\n1,x,y,\n1,2,\n", want: []string{
			"2: rejected: the row has 2 fields instead of 3",
			`3: rejected: the row has 4 fields instead of 3; a value that holds "," must be in quotes`,
			"4: a=1 b=2 c=3",
			`5: rejected: the row has 4 fields instead of 3; a value that holds "," must be in quotes`,
			"6: a=1 b=2 c=",
		}},
		{name: "decimal commas", content: "a;b\n1,5;2,5\n3,5;4,5\n", want: []string{"2: a=1,5 b=2,5", "3: a=3,5 b=4,5"}},
		{name: "one column", content: "name\nBob\na;b\nAl\n", want: []string{"2: name=Bob", "3: name=a;b", "4: name=Al"}},
		{name: "one column of a tsv", file: "a.tsv", content: "name\nSmith, J\nDoe, J\n", want: []string{"2: name=Smith, J", "3: name=Doe, J"}},
		{name: "stated separator", content: "a||b\n1|2||\"x||y\"\n", reading: job.Reading{Delimiter: "||"}, want: []string{"2: a=1|2 b=x||y"}},
		{name: "odd names", content: "from,Order No.,`,,from\n1,2,3,4,5\n", want: []string{"2: from=1 Order No.=2 `=3 column_4=4 from_2=5"}},
		{name: "unnamed first column", content: ",name\n0,Bob\n1,Al\n", want: []string{"2: column_1=0 name=Bob", "3: column_1=1 name=Al"}},
		{name: "spaces that are data", content: "a,b\n x, y \n", want: []string{"2: a= x b= y "}},
		{name: "joined files", content: "a,b\na,1\n\ufeff\"a\",b\nc,2\n", want: []string{"2: a=a b=1", "4: a=c b=2"}},
		{name: "guarded codes", content: "a,b,c\n=\"007\",\"=\"\"08\"\"\",=\"x\"\n", want: []string{`2: a=007 b=08 c=="x"`}},
		{name: "JSON", content: `[ {"a":1,"b":2}]`, fails: []string{"a.csv:1: ", "--format json"}},
		{name: "a web page", content: "<!DOCTYPE html>\n<p>a, b", fails: []string{"a.csv:1: ", "web page"}},
		{name: "units", content: "a,b,c\n,[kg],EUR\nx,1,2\n", want: []string{"3: a=x b=1 c=2"}},
		{name: "a size is no unit", content: "size,price\nm,-\nxl,1\nxs,2\n", want: []string{"2: size=m price=-", "3: size=xl price=1", "4: size=xs price=2"}},
		{name: "labels above two columns", content: "Client;Acme\nDate;2026-01-01\n\nsku;qty\nA;1\n", want: []string{"5: sku=A qty=1"}},
		{name: "heading between rows", content: "sku;qty\nA;1\n\nTools;new\nB;2\n", want: []string{"2: sku=A qty=1", "4: sku=Tools qty=new", "5: sku=B qty=2"}},
		{name: "title above one column", content: "List\n\nsku\n12\n", want: []string{"4: sku=12"}},
		{name: "one column with commas", content: "name\nSmith, J\nDoe, K\n", want: []string{"2: name=Smith, J", "3: name=Doe, K"}},
		{name: "one column of prices", content: "price\n1,5\n2,5\n", want: []string{"2: price=1,5", "3: price=2,5"}},
		{name: "lists in a column", content: "a,b\nA,x|y|z\nB,p|q|r\nC,s,t|u|v\n", want: []string{
			"2: a=A b=x|y|z", "3: a=B b=p|q|r", `4: rejected: the row has 3 fields instead of 2; a value that holds "," must be in quotes`,
		}},
		{name: "groups of columns", content: "Item,,Stock,\nsku,name,qty,min\nA,x,1,2\n", want: []string{"3: sku=A name=x qty=1 min=2"}},
		{name: "names merged over two rows", content: "sku,name,Price,\n,,net,gross\nA,x,1,2\nB,y,3,4\n", want: []string{
			"3: sku=A name=x net=1 gross=2", "4: sku=B name=y net=3 gross=4",
		}},
		{name: "a label above an unnamed column", content: "Created,2026-01-31\n,name,qty\nA,x,1\nB,y,2\n", want: []string{
			"3: column_1=A name=x qty=1", "4: column_1=B name=y qty=2",
		}},
		{name: "a counted total", content: "a,b,c\nx,p,1\ny,q,2\nTotal (2 items),,3", want: []string{"2: a=x b=p c=1", "3: a=y b=q c=2"}},
		{name: "years as names", content: "land,2025,2026\nPeru,1,2\n", want: []string{"2: land=Peru 2025=1 2026=2"}},
		{name: "windows-1252", content: "a,b\nx,1\nK\xe4se,2\n", fails: []string{"a.csv:3: ", "--encoding"}},
		{name: "windows-1252 header", content: "gr\xf6\xdfe,b\nx,1\n", fails: []string{"a.csv:1: ", "--encoding"}},
		{name: "stated encoding", content: "a\n\x80 K\xe4se\n", reading: job.Reading{Encoding: "cp1252"}, want: []string{"2: a=€ Käse"}},
		{name: "wrong encoding", content: "a\nx\n\x81\n", reading: job.Reading{Encoding: "shift_jis"}, fails: []string{"a.csv:3: ", "not valid shift_jis"}},
		{name: "UTF-16 without a mark", content: utf16LE("a,b\n1,2\n"), fails: []string{"--encoding utf-16le"}},
		{name: "too many fields", content: strings.Repeat("a,", MaxFields) + "b\n", fails: []string{"limit of 4096 fields"}},
	})
}

func TestCSVWithoutHeader(t *testing.T) {
	named := func(flag string) job.Reading { return job.Reading{Columns: flag} }
	const rows = "A1,Tea,3\nB2,Jam,4\n"
	message := []string{"a.csv:1: ", "looks like data", "--columns"}
	check(t, "a.csv", []example{
		{name: "numbers", content: rows, fails: message},
		{name: "dates", content: "x,31.12.2026\n", fails: message},
		{name: "codes", content: "SW7,Tea\nSW10,Jam\nSW11,Oil\n", fails: message},
		{name: "mail addresses", content: "Bob,bob@example.com\n", fails: message},
		{name: "names", content: rows, reading: named("a, b,c"), want: []string{"1: a=A1 b=Tea c=3", "2: a=B2 b=Jam c=4"}},
		{name: "names with a gap", content: rows, reading: named("a,,c"), want: []string{"1: a=A1 c=3", "2: a=B2 c=4"}},
		{name: "positions", content: rows + "C3,5\n", reading: named("price=3,sku=1"), want: []string{
			"1: price=3 sku=A1", "2: price=4 sku=B2", "3: rejected: the row has 2 fields, and the others have 3",
		}},
		{name: "decimal commas", content: "1,5;2,5\n", reading: named("a,b"), want: []string{"1: a=1,5 b=2,5"}},
		{name: "trailing separator", content: "x;1;\n", reading: named("a,b"), want: []string{"1: a=x b=1"}},
		{name: "too few names", content: rows, reading: named("a,b"), fails: []string{"3 fields", "names 2"}},
		{name: "position past the end", content: rows, reading: named("a=9"), fails: []string{"3 fields", "needs 9"}},
		{name: "header of the same names", content: "Title\nA,B\nx,y\n", reading: named("a,b"), want: []string{"3: a=x b=y"}},
		{name: "a label above the header", content: "Client;4711\n\na;b\nA;1,5\nB;2,5\n", reading: named("a,b"), want: []string{"4: a=A b=1,5", "5: a=B b=2,5"}},
		{name: "wide titles", content: "List,Acme\nNet,January\na,b\nA,1\n", reading: named("a,b"), want: []string{"4: a=A b=1"}},
		{name: "a record above the header", content: "A1,1\n\na,b\nA2,2\n", reading: named("a=1,b=2"), want: []string{"1: a=A1 b=1", "4: a=A2 b=2"}},
		{name: "a word above numbers", content: "Z,Oil,call\n" + rows, reading: named("price=3"), want: []string{"1: price=call", "2: price=3", "3: price=4"}},
		{name: "a word that is a name", content: "cat\nword\ndog\n", reading: named("word"), want: []string{"1: word=cat", "2: word=word", "3: word=dog"}},
		{name: "a short row above a word that is a name", content: "x,\nlamp,kind\ny,z\n", reading: named("kind=2"), want: []string{"1: kind=", "2: kind=kind", "3: kind=z"}},
	})
}

func TestDelimitedTextGetsAHint(t *testing.T) {
	for content, want := range map[string]bool{"a;b;c\n1;2;3": true, "Hello, world\nWell, then\n": false, "a;b\nplain\n": false} {
		hints := load(t, "a.txt", content, job.Reading{}).layout.Hints
		if got := strings.Contains(strings.Join(hints, ""), "--format csv"); got != want {
			t.Errorf("%q got the hints %q", content, hints)
		}
	}
}

func TestValueLeftOfTheTableIsNotDropped(t *testing.T) {
	got := load(t, "a.csv", ",a,b\n"+strings.Repeat(",x,1\n", headRows)+"!,y,2\n", job.Reading{})
	wantLines(t, got.records[headRows-1:], "61: a=x b=1", "62: rejected: "+leftOfTable)
}

func TestTotalRowIsNamed(t *testing.T) {
	for content, want := range map[string]int{
		"a,b\nx,1\nTotal,1\n\n": 1, "a,b,c\nx,y,1\n,,1\n": 1, "a,b,c\nx,y,1\nPrices are net,,\n": 1,
		"a,b\nTotal,1\nTotal Oil,1\n": 0, "a,b,c\nx,y,1\nz,,\n": 0, "a,b,c\nx,y,1\nz,y,\"two\nmore lines\"\n": 0,
	} {
		if got := load(t, "a.csv", content, job.Reading{}); len(got.notes) != want || len(got.records) != 2 {
			t.Errorf("%q gave %q and the notes %q", content, got.records, got.notes)
		}
	}
}

func TestHeaderInDoubtGetsAHint(t *testing.T) {
	hints := load(t, "a.csv", "Nr,Preis\nA1,3\n", job.Reading{Columns: "sku,price"}).layout.Hints
	if !strings.Contains(strings.Join(hints, ""), "line 1 looks like a header, and is read as a record") {
		t.Errorf("got the hints %q", hints)
	}
	for content, want := range map[string]bool{"bolt,steel\nnut,brass\n": true, "name,qty\njam,3\n": false} {
		if got := load(t, "a.csv", content, job.Reading{}).layout.Doubt; (got != "") != want {
			t.Errorf("%q got the doubt %q", content, got)
		}
	}
}

// A last field of "x," is closed only if the line before it ends outside of quotes, and nextRow has
// to read the whole row to tell.
func TestShortcutToARowsEndIsNeverWrong(t *testing.T) {
	d := newDialect(Layout{Delimiter: ","})
	var try func(line string)
	try = func(line string) {
		if d.endsOutside([]byte(line)) && d.nextRow([]byte(line+`,"x,"`)).unclosed {
			t.Fatalf("%s ends inside quotes", line)
		}
		for _, c := range `a," ` {
			if len(line) < 8 {
				try(line + string(c))
			}
		}
	}
	try("")
}
