package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// feedFormat writes a feed as a head, records and a tail.
type feedFormat struct {
	name, head, record, between, tail string
	strays                            []string // what nests, in this format
}

var feedFormats = []feedFormat{
	{name: "p.csv", head: "sku,name,price\n", record: "%s,%s,%s\n"},
	{name: "quoted.csv", head: "\"sku\";\"name\";\"price\"\r\n", record: "\"%s\";\"%s\";%s\r\n"},
	{name: "p.tsv", head: "sku\tname\tprice\n", record: "%s\t%s\t%s\n"},
	{name: "p.jsonl", record: `{"sku":"%s","name":"%s","price":%s}` + "\n", strays: []string{"{", "}", "[", "]"}},
	{
		name: "p.json", head: `{"items":[` +
			"\n", record: `{"sku":"%s","name":"%s","price":%s}`, between: ",\n", tail: "\n]}\n",
		strays: []string{"{", "}", "[", "]", `{"items":[`},
	},
	{
		name: "p.xml", head: "<feed>\n", record: "<p><sku>%s</sku><name>%s</name><price>%s</price></p>\n",
		tail:   "</feed>\n",
		strays: []string{"<", ">", "&", "<p>", "</p>", "<group>", "<!--"},
	},
}

const feedRecords = 40

// text returns the clean feed, and where each record starts and ends in it.
func (f feedFormat) text() (text string, spans [][2]int) {
	text = f.head
	for i := range feedRecords {
		if i > 0 {
			text += f.between
		}
		start := len(text)
		text += fmt.Sprintf(f.record, feedKey(i), fmt.Sprint("Pipe no. ", i), fmt.Sprintf("%d.50", 1900+i))
		spans = append(spans, [2]int{start, len(text)})
	}
	return text + f.tail, spans
}

func feedKey(i int) string { return fmt.Sprintf("S%03d", i) }

// damage returns a damaged feed, and the records that may suffer for it.
func (f feedFormat) damage(random *rand.Rand) (damaged string, victims []string) {
	text, spans := f.text()
	at := random.IntN(len(text))
	kind := random.IntN(4)
	if kind == 0 && random.IntN(2) == 0 { // where --max-delete would not notice
		at = spans[feedRecords-4][0] + random.IntN(len(text)-spans[feedRecords-4][0])
	}
	between := slices.ContainsFunc(spans, func(s [2]int) bool {
		return s[0] == at || strings.HasSuffix(text[:at], "\r") && s[0] == at+1
	})
	for i, span := range spans {
		if span[0] <= at && at <= span[1] && kind != 0 || kind == 0 && between && span[0] >= at {
			victims = append(victims, feedKey(i))
		}
	}
	strays := append([]string{`"`, `"`, "'", "x", " ", ",", ";", "\t", "\n", "\u00a0", `\`, "7"}, f.strays...)
	switch {
	case kind == 0:
		return text[:at], victims
	case kind == 1 && f.tail != "":
		from, to := random.IntN(feedRecords), random.IntN(feedRecords)
		start, end := spans[min(from, to)][0], spans[max(from, to)][1]
		opening, closing := `{"more":[`, "]}"
		if strings.HasSuffix(f.name, ".xml") {
			opening, closing = "<group>", "</group>"
		}
		return text[:start] + opening + text[start:end] + closing + text[end:], nil
	}
	return text[:at] + strays[random.IntN(len(strays))] + text[at:], victims
}

// TestDamageCostsOnlyItsOwnRecord syncs damaged feeds over the clean table. The job may stop or not.
func TestDamageCostsOnlyItsOwnRecord(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	if seed == 0 {
		seed = rand.Uint64()
	}
	for _, f := range feedFormats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			d, random := sqliteDesk(t), rand.New(rand.NewPCG(seed, 0))
			d.db.Run(t, "CREATE TABLE p (sku VARCHAR(20) NOT NULL PRIMARY KEY, name VARCHAR(2000), price DECIMAL(8,2))")
			const all = "SELECT * FROM p ORDER BY sku"
			text, _ := f.text()
			var clean [][]string
			for trial, dirty := 0, true; trial < 60; trial++ {
				if dirty {
					d.Write(f.name, text)
					d.run(0, into("sync", f.name, "--accept-changes")...)
					clean = d.db.Rows(t, all)
				}
				damaged, victims := f.damage(random)
				d.Write(f.name, damaged)
				p := d.start(into("sync", f.name)...)
				status := p.Wait()
				now := d.db.Rows(t, all)
				dirty = status == 0 || status == 3
				for _, row := range clean {
					kept := slices.ContainsFunc(now, func(other []string) bool { return slices.Equal(row, other) })
					excused := dirty && slices.Contains(victims, row[0])
					if !kept && !excused {
						t.Fatalf("seed %d: %s was changed or deleted by\n%s\n%s", seed, row[0], damaged, p)
					}
				}
			}
		})
	}
}
