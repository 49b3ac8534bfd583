package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/testkit"
)

func (d *desk) exportRecords(status int, filter ...string) (records, advice string) {
	d.t.Helper()
	p := d.Run("streamer", append([]string{"rejects", "--records", "--db", d.db.URL}, filter...)...).Expect(status)
	return p.Stdout(), p.Stderr()
}

func TestExportedRejectsLoadAsTheyAre(t *testing.T) {
	t.Parallel()
	book := excelize.NewFile()
	rows := map[string][]any{"A1": {"k", "v"}, "A2": {"a", 1}, "A3": {"b, c", "bad"}, "A4": {"d", "bad"}}
	for cell, row := range rows {
		if err := book.SetSheetRow("Sheet1", cell, &row); err != nil {
			t.Fatal(err)
		}
	}
	sheet, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	const a, b, c = `{"k":"a","v":1}`, `{"k":"b, c",` + "\n" + `"v":"bad"}`, `{"k":"d","v":"bad"}`
	const elements = `<p k="a"><v>1</v></p><p k="b, c"><v>bad</v></p><p k="d"><v>bad</v></p>`
	for file, e := range map[string]struct{ content, flags string }{
		"titled.csv": {"Prices\n\nk;v\na;1\nb, c;bad\nd;bad\n", "--key k"},
		"bare.tsv":   {"a\t1\nb, c\tbad\nd\tbad\n", "--columns k,v"},
		"a.jsonl":    {a + "\n" + strings.ReplaceAll(b, "\n", "") + "\n" + c + "\n", ""},
		"a.json":     {`{"data":{"items":[` + a + "," + b + "," + c + "]}}", "--record data.items"},
		"a.xml":      {"<shop><all>" + elements + "</all></shop>", ""},
		"a.xlsx":     {sheet.String(), "--key k --mode update"},
		"query":      {},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.db.Run(t, "CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, v INT)", "CREATE TABLE s (k TEXT, v TEXT)",
				"INSERT INTO s VALUES ('a', '1'), ('b, c', 'bad'), ('d', 'bad')")
			if strings.Contains(e.flags, "update") {
				d.db.Run(t, "INSERT INTO t SELECT k, 0 FROM s")
			}
			flags, source := words("--table t "+e.flags), list("--from", d.db.URL, "--query", "SELECT * FROM s")
			if e.content != "" {
				source = list(d.Write(file, e.content))
			}
			d.run(3, append(source, flags...)...)
			records, advice := d.exportRecords(0)
			mended := "mended" + regexp.MustCompile(`\.\w+`).FindString(advice)
			d.Write(mended, strings.ReplaceAll(records, "bad", "2"))
			d.run(0, append(flags, mended)...)
			d.expect("SELECT * FROM t ORDER BY k", "a|1", "b, c|2", "d|2")
		})
	}
}

func TestAQuerysExportKeepsBytesAndDocuments(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	d.db.Run(t, "CREATE TABLE s (k INT PRIMARY KEY, v TEXT, b BLOB, j JSON)",
		"CREATE TABLE t (k INT PRIMARY KEY, v INT, b BLOB, j JSON)",
		`INSERT INTO s VALUES (1, 'bad', x'00FF', '"123"'), (2, 'bad', '', 'null'), (3, 'bad', NULL, '"a"'),
			(4, 'bad', 'x', '[1]'), (5, 'bad', 'x', NULL), (6, '1', 'x', '5')`)
	d.run(3, "--from", d.db.URL, "--query", "SELECT * FROM s", "--table", "t", "--max-rejects", "5")
	records, _ := d.exportRecords(0)
	d.run(0, d.Write("mended.jsonl", strings.ReplaceAll(records, "bad", "2")), "--table", "t")
	d.expect("SELECT COUNT(*) FROM s JOIN t USING (k) WHERE s.b <=> t.b AND s.j <=> t.j", "6")
}

func TestTheRejectsOfSeveralSourcesShareAFileOnlyIfTheyAreAlike(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE t (k TEXT, v DECIMAL(8,3))")
	d.Write("a.csv", "k;v\na;1,5\nb;bad\n")
	d.Write("b.csv", "k;v\nc;bad\n")
	d.run(3, words("a.csv b.csv --table t")...)
	records, advice := d.exportRecords(0)
	if records != "k;v\nb;bad\nc;bad\n" || !strings.Contains(advice, "--decimal ,") {
		t.Fatalf("got %q and %q", records, advice)
	}
	d.Write("c.csv", "v;k\nbad;d\n")
	d.run(3, words("c.csv --table t")...)
	if records, advice := d.exportRecords(1); records != "" || !strings.Contains(advice, "rejects c.csv --records") {
		t.Fatalf("got %q and %q", records, advice)
	}
	if records, _ := d.exportRecords(0, "c.csv"); records != "v;k\nbad;d\n" {
		t.Fatalf("got %q", records)
	}
}
