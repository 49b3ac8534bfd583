package csv_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/csv"
	"github.com/towline/towline/internal/source/formats"
	"github.com/towline/towline/internal/source/header"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// cleanFeed is a CSV file that has no fault, and where each of its records lies.
type cleanFeed struct {
	text      string
	separator string
	reading   job.Reading
	names     []string // the evidence
	key       int      // its field
	starts    []int    // of each record, and then the end of the last
}

// newCleanFeed writes a small feed in one of the ways that people do.
func newCleanFeed(random *rand.Rand) cleanFeed {
	one := func(in int) bool { return random.IntN(in) == 0 }
	pick := func(of ...string) string { return of[random.IntN(len(of))] }
	f := cleanFeed{separator: pick(",", ",", ";", "\t", "|")}
	between, lineEnd, trailing := f.separator+pick("", "", "", " "), pick("\n", "\r\n"), pick("", "", "", f.separator)
	quoteAll, inches, lines := one(5), !one(4), one(3)
	columns := []string{"sku", "name", "price", "note"}[:2+random.IntN(3)]
	if one(4) && len(columns) > 2 { // of two columns, "x\n5",y is a value of two lines, however it came about
		columns[0], columns[1], f.key = columns[1], columns[0], 1
	}
	write := func(value func(column string) string) {
		var cells []string
		for _, column := range columns {
			text := value(column)
			if quoteAll || strings.Contains(text, f.separator) || strings.Contains(text, "\n") ||
				strings.Contains(text, `"`) && (!inches || one(3)) {
				text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
			}
			cells = append(cells, text)
		}
		f.text += strings.Join(cells, between) + trailing + lineEnd
	}
	if one(4) {
		f.reading.Columns = strings.Join(columns, ",")
	} else {
		f.text = pick("", "", "Price list"+lineEnd+lineEnd)
		write(func(column string) string { return column })
	}
	if !one(3) {
		f.names = columns
	}
	texts := []string{"Anchor", "Big pipe", `Pipe 5"`, `Hose 12"`, `5" nail`, "Rope, blue", "m", "Total", "", "Tea "}
	if lines {
		texts = append(texts, "two\nlines", "ends\n", "a\nb\nc")
	}
	for i := range 4 + random.IntN(5) {
		f.starts = append(f.starts, len(f.text))
		write(func(column string) string {
			switch {
			case column == "sku" && i == 3 && one(2):
				return "SUM"
			case column == "sku":
				return fmt.Sprintf("S%d", 10+i)
			case column == "price":
				return pick("1", "12.5", "300")
			}
			if lines && column != columns[0] && one(8) {
				return "\nstarts"
			}
			return pick(texts...)
		})
	}
	f.starts = append(f.starts, len(f.text))
	return f
}

// synced is what a sync learns from a file.
type synced struct {
	stops  bool
	fields []string
	rows   map[string]string // by key
	keys   []string          // of the rows, in order
	spared map[string]bool
	blind  bool // a reject has no key, so nothing is deleted
}

func (f cleanFeed) sync(t *testing.T, text string) synced {
	r, err := csv.Format{}.Open(t.Context(), &source.File{
		Flags: f.reading, Evidence: source.Evidence{Names: f.names},
		Bytes: source.BufferOf([]byte(text), io.EOF), Consumed: func() int64 { return 0 },
	})
	if err != nil {
		return synced{stops: true}
	}
	defer r.Close()
	s := synced{fields: r.Layout().Fields, rows: map[string]string{}, spared: map[string]bool{}}
	parser, err := formats.NewParser(r.Layout())
	Must(t, err)
	value := func(r record.Record, name string) string {
		if at := slices.IndexFunc(s.fields, func(field string) bool { return record.Fold(field) == name }); at >= 0 {
			return string(r.Value(at).Data)
		}
		return ""
	}
	for cut := (source.Cut{}); !cut.Watermark.Done; {
		if cut, err = r.Cut(t.Context(), WholeCuts); err != nil {
			return synced{stops: true}
		}
		records, err := parser.Parse(cut.Data, cut.Line)
		Must(t, err)
		for _, r := range slices.Concat(records, cut.LeftOut) {
			switch key := value(r, "sku"); {
			case len(records) == 0:
				s.spared[key] = true
			case r.Reject != "" || key == "":
				s.spared[key], s.blind = true, s.blind || key == ""
			default:
				s.keys = append(s.keys, key)
				s.rows[key] = fmt.Sprintf("%q %q %q", value(r, "name"), value(r, "price"), value(r, "note"))
			}
			records = records[min(1, len(records)):]
		}
	}
	return s
}

// lacksField reports whether a field of the clean feed is gone, for which a sync stops.
func (s synced) lacksField(clean synced) bool {
	return header.NewNameSet(clean.fields).Count(s.fields) < len(clean.fields)
}

func TestDamageCostsNoOtherRecord(t *testing.T) {
	const feeds = 15
	random := rand.New(rand.NewPCG(1, 2))
	for range feeds {
		f := newCleanFeed(random)
		clean := f.sync(t, f.text)
		if clean.stops || clean.blind || len(clean.keys) < len(f.starts)-2 {
			t.Errorf("the clean feed %q gave %+v", f.text, clean)
			continue
		}
		// try checks each record of the clean feed but those from the byte first to the byte last.
		try := func(text string, first, last int) {
			got := f.sync(t, text)
			if got.stops || got.lacksField(clean) {
				return
			}
			for i, key := range clean.keys {
				row, read := got.rows[key]
				damaged := f.starts[i] <= last && first < f.starts[i+1]
				if !damaged && (read && row != clean.rows[key] || !read && !got.spared[key] && !got.blind) {
					t.Errorf("%q with %+v and %q: the row %s went from %s to %q", text, f.reading.Columns, f.names,
						key, clean.rows[key], row)
					return
				}
			}
		}
		for at := range len(f.text) {
			try(f.text[:at], at, len(f.text))
			for _, stray := range []string{`"`, "x", string(" -\r\n\\,;\t|"[random.IntN(9)]), f.separator} {
				if stray == "\n" && f.text[at] == '"' && f.key > 0 {
					continue // with an inch mark below it, that is a first field of two lines
				}
				try(f.text[:at]+stray+f.text[at:], at, at)
				if f.text[at] == f.separator[0] {
					try(f.text[:at]+stray+f.text[at+1:], at, at)
				}
			}
		}
	}
}
