package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/source"
)

// recordsFile writes rejected records as a file that is read as their sources were.
type recordsFile struct {
	out    io.Writer
	export source.Export
	flags  []string // that settle what the other records of the sources did

	written int
	partial []string // the places of those that are left out, since only a part of their text is stored
	masked  int
}

// newRecordsFile refuses sources whose records cannot stand in one file.
func newRecordsFile(out io.Writer, sources []job.Watermark) (*recordsFile, error) {
	f := &recordsFile{out: out}
	if len(sources) == 0 {
		return f, nil
	}
	slices.SortFunc(sources, func(a, b job.Watermark) int { return cmp.Compare(a.Source, b.Source) })
	spellings := map[string]record.Spelling{}
	for _, s := range sources {
		alike := bytes.Equal(s.Export, sources[0].Export)
		for field, spelling := range s.Spellings {
			known := spellings[field]
			alike = alike && !known.Contradicts(record.Spelling{Decimal: spelling.Decimal, Dates: spelling.Dates})
			known.Decimal, known.Dates = cmp.Or(known.Decimal, spelling.Decimal), cmp.Or(known.Dates, spelling.Dates)
			spellings[field] = known
		}
		if !alike {
			return nil, fmt.Errorf("the records of %s are not written as those of %s, so one file cannot hold both; "+
				"export one source at a time, as in: %s", s.Source, sources[0].Source,
				engine.CommandLine("streamer", "rejects", s.Source, "--records"))
		}
	}
	f.flags = spellingFlags(slices.Collect(maps.Values(spellings)))
	if sources[0].Export == nil {
		return f, nil
	}
	return f, json.Unmarshal(sources[0].Export, &f.export)
}

// spellingFlags returns the flags that say what all the fields agree on.
func spellingFlags(spellings []record.Spelling) (flags []string) {
	have := func(s record.Spelling) bool {
		return slices.ContainsFunc(spellings, func(other record.Spelling) bool {
			return s.Decimal != "" && other.Decimal == s.Decimal || s.Dates != "" && other.Dates == s.Dates
		}) && !slices.ContainsFunc(spellings, s.Contradicts)
	}
	if have(record.Spelling{Decimal: ","}) {
		flags = append(flags, "--decimal ,")
	}
	for _, order := range []record.DateOrder{record.DayFirst, record.MonthFirst} {
		if have(record.Spelling{Dates: order}) {
			flags = append(flags, "--date-order "+string(order))
		}
	}
	return flags
}

func (f *recordsFile) write(r job.Reject) error {
	if len(r.Text) >= job.MaxRejectText || len(r.Text) == 0 && f.export.Extension != "" {
		f.partial = append(f.partial, fmt.Sprintf("%s:%d", r.Source, r.Line))
		return nil
	}
	if bytes.Contains(r.Text, []byte(secret.Stars)) {
		f.masked++
	}
	_, err := fmt.Fprintf(f.out, "%s%s", f.export.Before(f.written), r.Text)
	f.written++
	return err
}

// close ends the file, and says how to load it. It fails if the file lacks any record.
func (f *recordsFile) close(advice io.Writer) error {
	if f.written > 0 {
		if _, err := io.WriteString(f.out, f.export.End()); err != nil {
			return err
		}
	}
	if f.written > 0 && f.export.Extension != "" {
		flags := strings.Join(append([]string{"the job's own flags"}, f.flags...), " and ")
		fmt.Fprintf(advice, "load the mended records as a %s file, with %s, but never as a sync or a replace\n"+
			"or else let the job try them again, with --retry-rejects; doing both lands them twice\n",
			report.Printable(f.export.Extension), flags)
	}
	if f.masked > 0 {
		fmt.Fprintf(advice, "records that hold %s, which may stand for a secret: %d\n", secret.Stars, f.masked)
	}
	if len(f.partial) > 0 {
		return fmt.Errorf("the ledger lacks the whole text of %d records, the first at %s, so they are left out; "+
			"take them from the source", len(f.partial), f.partial[0])
	}
	return nil
}
