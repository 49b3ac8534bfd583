package feeds

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

func env(name string) (string, bool) {
	value, ok := map[string]string{
		"SFTP_PASSWORD": "p@ss/w rd", "SUPPLIER_TOKEN": "hunter2", "ALERT_URL": "https://example.com/hook", "EMPTY": "",
	}[name]
	return value, ok
}

func columns(pairs ...string) row {
	r := row{}
	for i := 0; i < len(pairs); i += 2 {
		r[pairs[i]] = sql.NullString{String: pairs[i+1], Valid: pairs[i+1] != "NULL"}
	}
	return r
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheFirstReleasesFile(t *testing.T) {
	file, err := Load("testdata/first.yaml", env)
	ok(t, err)
	want := []string{
		"acme | 30 2 * * * Europe/Berlin, " +
			"22:00-06:00 | [sftp://shop:p%40ss%2Fw%20rd@sftp.example.com/out/prices.csv.gz] | " +
			"[{table [products] 9} {key [sku] 10} {mode [sync] 16} {scope [client=1 distributor=acme] 17} " +
			"{map [sku=Item No price=Net Price] 18} {max-delete [20%] 19}]",
		"acme-stock | 15 * * * * Europe/Berlin | [https://api.example.com/stock.json] | [{table [products] 9} {key " +
			"[sku] 10} " +
			"{header [Authorization: Bearer hunter2] 24} {mode [update] 26} {scope [client=1 distributor=acme] 27}]",
		"prices-007-${SUPPLIER_TOKEN} | 30 2 * * * Europe/Berlin, " +
			"22:00-06:00 | [/in/a b.csv] | [{table [products] 9} {key [sku] 10} " +
			"{mode [sync] 36} {scope [client=007 distributor=${SUPPLIER_TOKEN}] 37}]",
	}
	equal(t, len(file.entries), len(want))
	for i, e := range file.entries {
		f, err := file.feed(e, columns("client", "007", "distributor", "${SUPPLIER_TOKEN}", "url", "/in/a b.csv",
			"separator_char", "NULL"))
		ok(t, errors.Join(err, f.broken))
		equal(t, fmt.Sprint(f.name, " | ", f.schedule, " | ", f.sources, " | ", f.options), want[i])
		equal(t, f.webhook, "https://example.com/hook")
	}
}

func TestTheExampleLoads(t *testing.T) {
	_, err := Load("../../examples/feeds.yaml", env)
	ok(t, err)
}

const oneFeed = "feeds:\n  a:\n    schedule: '@daily'\n    source: a.csv\n"

func TestAFileAsEditorsSaveIt(t *testing.T) {
	utf16 := []byte{0xFF, 0xFE}
	for _, b := range []byte(oneFeed) {
		utf16 = append(utf16, b, 0)
	}
	for _, text := range []string{"\uFEFF" + strings.ReplaceAll(oneFeed, "\n", "\r\n"), "---\n" + oneFeed,
		string(utf16)} {
		file, err := parse("f", []byte(text), env)
		ok(t, err)
		equal(t, file.entries[0].settings[1],
			Option{Name: "source", Values: []string{"a.csv"}, Line: file.entries[0].line + 2})
	}
}

var wrongFiles = map[string]string{
	"":                                    "f:1: the file is empty",
	"sku,price\n1,2\n":                    "f:1: the file must be lines",
	"concurrency: 2\n":                    "f:1: the file has no feeds",
	oneFeed + "concurency: 2\n":           `f:5: unknown key "concurency"`,
	oneFeed + "concurrency: 0\n":          "f:5: concurrency must be",
	oneFeed + "---\nfeeds:\n":             "f:5: a second document",
	oneFeed + "    source: b.csv\n":       "f:5: source is given twice, here and on line 4",
	oneFeed + "  a:\n":                    "f:5: a is given twice",
	oneFeed + "  b:\n":                    "f:5: the feed b must be lines",
	oneFeed + "  b:\n    source: b\n":     "f:5: the feed b has no schedule",
	oneFeed + "  b: {schedule: '@daily'}": "f:5: the feed b has no source",
	oneFeed + "\tkey: sku\n":              "f:5: this line is indented with a tab",
	oneFeed + "    table: {day}\n":        "f:5: table takes a value",
	oneFeed + "    key: [[a]]\n":          "f:5: key takes a value",
	oneFeed + "    key: [a, b\n":          "f:4: did not find",
	oneFeed + "    <<: {key: a}\n":        "f:5: a key must be a plain name",
	oneFeed + "    timezone: Berlin\n":    `f:5: "Berlin" is not a time zone`,
	oneFeed + "    window: 10pm-6am\n":    "f:5: the window",
	oneFeed + "    on_failure: mail\n":    "f:5: on_failure must be",
	oneFeed + "    name: b\n":             "f:5: a feed's name is its key",
	oneFeed + "    key: ${MISSING}\n":     `f:5: the environment variable "MISSING"`,
	oneFeed + "    key: ${EMPTY}\n":       "f:5: the environment variable",
	oneFeed + "    key: ${OPEN\n":         "f:5: a ${ has no }",
	oneFeed + "    key: ${row.k}\n":       "f:5: key names a column",
	oneFeed + "    for_each: SELECT 1\n":  "f:2: a feed has for_each if",

	oneFeed + "    timezone: ${SUPPLIER_TOKEN}\n": `f:5: "${SUPPLIER_TOKEN}" is not`,
	"feeds:\n  a:\n    schedule: */5 * * * *\n":   "f:3: ",
	"feeds:\n  a:\n    schedule: 0 0 2 * * *\n":   "f:3: the schedule",
	"feeds:\n  a:\n    schedule: 0 0 30 2 *\n":    "never comes",
	"feeds:\n  a:\n    schedule: '@every 1d'\n":   "such as @every 90m",
	"feeds:\n  a:\n    schedule: '@every -1h'\n":  "such as @every 90m",
	"feeds:\n  a:\n    schedule: TZ=UTC\n":        "f:3: give the time zone",
	"feeds:\n  a:\n    source: '-'\n":             "f:3: a feed's source cannot be",
	"feeds:\n  a${row.k}:\n    for_each: SELECT 1\n    exec: f ${row.k}\n": "f:4: " +
		"a column's text cannot become part of exec",
}

func TestAWrongFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range wrongFiles {
		_, err := parse("f", []byte(text), env)
		if !job.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	x := newExpander(env, columns("v", "a/b c&d@e", "host", "h:8080"))
	for text, want := range map[string]string{
		"${row.V}":                     "a/b c&d@e",
		"$${row.v} $HOME $$":           "${row.v} $HOME $$",
		"https://${row.host}/${row.v}": "https://h:8080/a/b%20c&d@e",
		"https://h/p?q=${row.v}":       "https://h/p?q=a%2Fb%20c%26d%40e",
		"sftp://${row.v}:x@h/":         "sftp://a%2Fb%20c%26d%40e:x@h/",
	} {
		got, err := x.expand(text, false)
		ok(t, err)
		equal(t, got, want)
	}
}

// A ledger keeps the digest, and a failing feed whose digest changes is due at once.
func TestAFeedsDigestIsThatOfTheFirstRelease(t *testing.T) {
	const text = `feeds: {acme: {schedule: "@daily",
  source: "http://files.example.test/${TOKEN}/a.csv", table: stock, key: id}}`
	for _, token := range []string{"s3cret2", "another"} {
		file, err := parse("f", []byte(text), func(string) (string, bool) { return token, true })
		ok(t, err)
		f, err := file.feed(file.entries[0], nil)
		ok(t, err)
		equal(t, f.digest(), "de6416c712efeb8f")
	}
}

func FuzzFile(f *testing.F) {
	f.Add(oneFeed)
	for text := range wrongFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse("f", []byte(text), env)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("an error without its place: %v", err)
			}
			return
		}
		for _, e := range file.entries {
			feed, err := file.feed(e, nil)
			ok(t, err)
			if now := at("2027-03-28T00:59:00Z"); !feed.schedule.next(now, 0).After(now) {
				t.Fatalf("%s is due again at once", feed.schedule)
			}
		}
	})
}

func TestTheFilesLimitsFromBothSides(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for past := range 2 {
		for limit, text := range map[string]string{
			"over 4 MiB":   oneFeed + strings.Repeat("#", 4<<20-len(oneFeed)+past),
			"from 1 to 32": oneFeed + fmt.Sprintln("concurrency:", 32+past),
			"up to 190":    strings.Replace(oneFeed, " a:", " "+strings.Repeat("é", 190+past)+":", 1),
		} {
			ok(t, os.WriteFile(path, []byte(text), 0o600))
			if _, err := Load(path, env); past == 0 && err != nil || past == 1 &&
				!strings.Contains(fmt.Sprint(err), limit) {
				t.Errorf("%d past %q: got %v", past, limit, err)
			}
		}
	}
}
