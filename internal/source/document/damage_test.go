package document_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// feed is a clean document of five records. Each has # in its key, and no spaces in its values.
type feed struct {
	file, flag                  string // its name, and the --record that fits it
	head, record, between, tail string
}

var feeds = []feed{
	{
		"a.xml", "p", "<?xml version=\"1.0\"?>\n<c>\n", "<p><sku>S#</sku><name>N#</name><price>#.5</price></p>", "\n",
		"\n</c>\n",
	},
	{
		"a.xml", "p", "<c><head><v>1</v></head><list>", `<p sku="S#" name='N#' price="#.5"/>`, "",
		"</list><?end ?></c>\n",
	},
	{
		"a.xml", "p", "<c><title><![CDATA[T]]></title>\n",
		"<p sku=\"S#\">\n <!-- c --><name><![CDATA[N#]]></name>\n" +
			" <d><price cur=\"E\">#.5</price><ean>E#</ean></d>\n</p>",
		"<!-- next -->\n", "\n</c>\n",
	},
	{"a.json", "", "[", `{"sku":"S#","name":"N#}","price":#.5}`, ",", "]\n"},
	{
		"a.json", "items", "{\n\"n\": 5,\n\"items\": [\n",
		"{\n \"sku\": \"S#\",\n \"name\": \"N#\",\n \"price\": [#.5]\n}", ",\n", "\n]\n}\n",
	},
	{
		"a.json", "items", `{"data":{"items":[`, `{"sku":"S#","name":"N#","price":{"net":#.5}}`, ",",
		`]},"next":null}` + "\n",
	},
	{"a.json", "", "", `{"sku":"S#","name":"N#","price":#.5}`, "\n", "\n"},
	{"a.jsonl", "", "", `{"sku":"S#","name":"N#","price":[{"net":#.5}]}`, "\n", "\n"},
}

// text returns the document, and where each record starts and ends in it.
func (f feed) text() (text string, spans [][2]int) {
	text = f.head
	for i := range 5 {
		if i > 0 {
			text += f.between
		}
		from := len(text)
		text += strings.ReplaceAll(f.record, "#", fmt.Sprint(i))
		spans = append(spans, [2]int{from, len(text)})
	}
	return text + f.tail, spans
}

// damage is a document with one fault, and where its two edits are in the clean one.
type damage struct {
	text     string
	from, to int
	cut      bool
	nested   bool
}

func (f feed) damage(random *rand.Rand) damage {
	const strays = "\"'<>/!?&=:,[]{}\\-x0 \n\u00a0\u200b"
	text, spans := f.text()
	at := random.IntN(len(text))
	switch random.IntN(8) {
	case 0:
		return damage{text: text[:at], from: at, to: at, cut: true}
	case 1, 2:
		levels := [][2]string{{"[", "]"}, {`{"x":`, "}"}, {`{"x":[`, "]}"}, {`"x":{`, "}"}, {`{"items":[`, "]}"}}
		if f.file == "a.xml" {
			levels = [][2]string{{"<x>", "</x>"}, {"<c>", "</c>"}, {"<x a='1'>", "</x>"}, {"<p>", "</p>"}}
		}
		level, to := levels[random.IntN(len(levels))], min(at+random.IntN(30), len(text))
		if random.IntN(2) == 0 { // around whole records
			first := random.IntN(len(spans))
			at, to = spans[first][0], spans[first+random.IntN(len(spans)-first)][1]
		}
		return damage{text: text[:at] + level[0] + text[at:to] + level[1] + text[to:], from: at, to: to, nested: true}
	}
	all := []rune(strays)
	return damage{text: text[:at] + string(all[random.IntN(len(all))]) + text[at:], from: at, to: at}
}

// fieldsIn returns the name=value pairs of a record that show wrote, in order of name.
func fieldsIn(shown string) []string {
	return slices.Sorted(slices.Values(strings.Split(shown, " ")[1:]))
}

// judge returns what is wrong with the records that were read from a damaged document.
func (d damage) judge(f feed, clean []string, got Result) error {
	// A record with no key is a reject, here or at the table, and a sync then deletes nothing.
	rejected := slices.ContainsFunc(got.Records, func(shown string) bool { return !strings.Contains(shown, " sku=") })
	_, spans := f.text()
	for i, span := range spans {
		damaged := span[0] < d.from && d.from < span[1] || span[0] < d.to && d.to < span[1]
		key := fmt.Sprint("sku=S", i)
		at := slices.IndexFunc(got.Records, func(shown string) bool { return slices.Contains(fieldsIn(shown), key) })
		switch {
		case at < 0 && rejected:
		case at < 0 && d.cut && d.from <= span[0] && (f.head == "" || d.from == 0): // only --max-delete can tell
		case at < 0 && damaged && (len(got.Records) == len(spans) || len(got.Notes) > 0): // told, or another key
		case at < 0 && damaged && strings.Contains(fmt.Sprint(got.Records), fmt.Sprintf(`"S%d"`, i)): // two became one
		case at < 0:
			return fmt.Errorf("record %d is gone without a word", i)
		case !damaged && !slices.Equal(fieldsIn(got.Records[at]), fieldsIn(clean[i])):
			return fmt.Errorf("record %d is not damaged, and has changed", i)
		case damaged && len(d.lost(f, clean[i], got.Records[at])) > d.edits():
			return fmt.Errorf("record %d has lost %q", i, d.lost(f, clean[i], got.Records[at]))
		}
	}
	return nil
}

// edits is how many fields the damage itself can have touched.
func (d damage) edits() int {
	if d.nested {
		return 2
	}
	return 1
}

// lost returns the fields that a damaged record lacks. A new level, or damage to a tag, may move
// values to fields of other names, which the job reports as having no column.
func (d damage) lost(f feed, clean, got string) []string {
	before := d.text[:d.from]
	moves := d.nested || f.file == "a.xml" && strings.LastIndexByte(before, '<') > strings.LastIndexByte(before, '>')
	return slices.DeleteFunc(fieldsIn(clean), func(field string) bool {
		_, value, _ := strings.Cut(field, "=")
		value = strings.TrimPrefix(strings.TrimPrefix(value, "#"), "json:")
		return slices.Contains(fieldsIn(got), field) || moves && strings.Contains(got, value)
	})
}

func TestDamagedDocumentCostsNoOtherRecord(t *testing.T) {
	const tries = 900
	columns := []string{"sku", "name", "price", "ean"}
	for n, f := range feeds {
		t.Run(fmt.Sprint(n, f.file), func(t *testing.T) {
			t.Parallel()
			text, _ := f.text()
			clean := ReadStream(t, f.file, text, job.Reading{})
			if clean.Err != nil || len(clean.Records) != 5 {
				t.Fatalf("the clean feed gave %q, %v", clean.Records, clean.Err)
			}
			random := rand.New(rand.NewPCG(1, uint64(n))) //nolint:gosec // the same on every run
			for try := range tries {
				d := f.damage(random)
				// A first run, a later one, and one with --record.
				src := StreamOf(t, f.file, strings.NewReader(d.text),
					job.Reading{Record: []string{"", "", f.flag}[try%3]})
				evidence := source.Evidence{Names: columns, Scalars: columns}
				if try%3 == 1 {
					evidence.Part = clean.Layout.Part
				}
				files.Expect(src, &evidence)
				got := Read(t, src, job.Watermark{}, WholeCuts)
				Must(t, src.Close())
				if got.Err != nil { // the job stops
					continue
				}
				if err := d.judge(f, clean.Records, got); err != nil {
					t.Fatalf("try %d: %v:\n%s\ngave %q, and the notes %q", try, err, d.text, got.Records, got.Notes)
				}
			}
		})
	}
}
