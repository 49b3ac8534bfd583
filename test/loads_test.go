package test

import (
	"archive/zip"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/testkit"
)

// fileLoad is one command over some files, and what must come of it. Everywhere in it, @t stands
// for a table of its own.
type fileLoad struct {
	name    string
	only    func(kind string) bool // the databases that it applies to, if not all
	setup   []string               // statements
	files   []string               // names, each followed by its content
	args    string                 // a bash command line, after streamer run --table @t
	status  int
	counts  string   // the receipt's that are not zero: "read 2 written 2"
	says    []string // parts of the output
	omits   string   // and what is no part of it
	query   string   // by default, all of the table in order of its first column
	rows    []string
	rejects []string // parts of `line: reason: text`, one for each stored reject
}

func onServers(kind string) bool { return kind != testkit.SQLite }
func onSQLite(kind string) bool  { return kind == testkit.SQLite }

// tryLoads runs loads on every kind of database.
func tryLoads(t *testing.T, loads []fileLoad) {
	t.Parallel()
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		for i, l := range loads {
			if l.only == nil || l.only(db.Kind) {
				t.Run(l.name, func(t *testing.T) { l.try(newDesk(t, db), fmt.Sprint("t", i)) })
			}
		}
	})
}

func (l fileLoad) try(d *desk, table string) {
	own := strings.NewReplacer("@t", table).Replace
	for _, statement := range l.setup {
		d.db.Run(d.t, own(statement))
	}
	for i := 0; i < len(l.files); i += 2 {
		d.Write(l.files[i], l.files[i+1])
	}
	d.Env = append(d.Env, "TOWLINE_DB="+d.db.URL)
	p := d.Script(own("streamer run --json --table @t " + l.args)).Expect(l.status)
	for _, text := range l.says {
		mustSay(d.t, p, own(text))
	}
	if l.omits != "" {
		mustNotSay(d.t, p, l.omits)
	}
	receipt := p.Receipt()
	if got := countsOf(receipt); l.counts != "" && got != l.counts {
		d.t.Fatalf("got %q, want %q: %s", got, l.counts, p)
	}
	d.expect(own(cmp.Or(l.query, "SELECT * FROM @t ORDER BY 1")), l.rows...)
	if l.rejects == nil && receipt.Rejected == 0 {
		return
	}
	stored := d.storedRejects(receipt.Job)
	if len(stored) != len(l.rejects) {
		d.t.Fatalf("got the rejects %q, want %q", stored, l.rejects)
	}
	for i, want := range l.rejects {
		if !strings.Contains(stored[i], want) {
			d.t.Errorf("got the reject %q, want %q", stored[i], want)
		}
	}
}

func countsOf(r testkit.Receipt) string {
	var parts []string
	names := words("read resumed filtered written unchanged unmatched deleted rejected")
	for i, n := range []int64{r.Read, r.Resumed, r.Filtered, r.Written, r.Unchanged, r.Unmatched, r.Deleted,
		r.Rejected} {
		if n != 0 {
			parts = append(parts, fmt.Sprint(names[i], " ", n))
		}
	}
	return cmp.Or(strings.Join(parts, " "), "none")
}

// storedRejects returns each of a job's as `line: reason: text`.
func (d *desk) storedRejects(job string) []string {
	var all []string
	for line := range strings.Lines(d.Run("streamer", "rejects", job, "--json", "--db", d.db.URL).Expect(0).Stdout()) {
		var r struct {
			Line         int
			Reason, Text string
		}
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			d.t.Fatal(err)
		}
		all = append(all, fmt.Sprintf("%d: %s: %s", r.Line, r.Reason, r.Text))
	}
	return all
}

func list(items ...string) []string { return items }

// tableOf returns the statements that make a load's table, and give it rows.
func tableOf(columns string, rows ...string) []string {
	statements := list("CREATE TABLE @t (" + columns + ")")
	for _, row := range rows {
		statements = append(statements, "INSERT INTO @t VALUES ("+row+")")
	}
	return statements
}

// series returns n pieces of text, with the numbers from 1 in the place of #.
func series(n int, piece string) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		b.WriteString(strings.ReplaceAll(piece, "#", fmt.Sprint(i)))
	}
	return b.String()
}

func packed(t *testing.T, pack func(w io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := pack(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func gzipOf(t *testing.T, content string) string {
	return packed(t, func(w io.Writer) error {
		z := gzip.NewWriter(w)
		_, err := io.WriteString(z, content)
		return cmp.Or(err, z.Close())
	})
}

// zipOf takes names, each followed by its content.
func zipOf(t *testing.T, members ...string) string {
	return packed(t, func(w io.Writer) error {
		z := zip.NewWriter(w)
		for i := 0; i < len(members); i += 2 {
			member, err := z.Create(members[i])
			if err == nil {
				_, err = io.WriteString(member, members[i+1])
			}
			if err != nil {
				return err
			}
		}
		return z.Close()
	})
}

func workbookOf(t *testing.T, rows ...[]any) string {
	return packed(t, func(w io.Writer) error {
		book := excelize.NewFile()
		defer book.Close()
		for i := range rows {
			if err := book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &rows[i]); err != nil {
				return err
			}
		}
		return book.Write(w)
	})
}
