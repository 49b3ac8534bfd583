package source

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
)

// options is a job.Reading whose flags were checked.
type options struct {
	job.Reading
	format    Format
	charset   charset
	delimiter string
	columns   columns
	evidence  Evidence
	sheet     string // the one of Sheets that this source reads
}

// The values of --quote.
const (
	quoteNone   = "none"
	quoteAlways = "always"
)

func newOptions(reading job.Reading) (*options, error) {
	o := &options{Reading: reading, format: Format(strings.ToLower(reading.Format)), delimiter: reading.Delimiter}
	if !slices.Contains([]Format{"", Lines, CSV, JSONL, JSON, XML, XLSX}, o.format) {
		return nil, job.Usagef("--format %q is not one of lines, csv, jsonl, json, xml and xlsx", reading.Format)
	}
	if reading.Encoding != "" {
		var ok bool
		if o.charset, ok = findCharset(reading.Encoding); !ok {
			return nil, job.Usagef("--encoding %q is not known; "+
				"use a name such as windows-1252, iso-8859-2, utf-16le or shift_jis", reading.Encoding)
		}
	}
	if o.delimiter == `\t` || strings.EqualFold(o.delimiter, "tab") {
		o.delimiter = "\t"
	}
	if strings.ContainsAny(o.delimiter, "\"\r\n") {
		return nil, job.Usagef("--delimiter cannot hold a quote or a line end")
	}
	if err := checkSheets(o.Sheets); err != nil {
		return nil, err
	}
	var err error
	o.columns, err = parseColumns(reading.Columns)
	return o, err
}

// checkHeeded refuses a flag that is for none of the sources' formats.
func (o *options) checkHeeded(sources []Source) error {
	for _, flag := range []struct {
		name    string
		given   bool
		label   string
		formats []Format
	}{
		{"--delimiter", o.Delimiter != "", "CSV", []Format{CSV}},
		{"--quote", o.Quote != "", "CSV", []Format{CSV}},
		{"--escape", o.Escape != "", "CSV", []Format{CSV}},
		{"--columns", o.Columns != "", "CSV and xlsx", []Format{CSV, XLSX}},
		{"--header-line", o.HeaderLine > 0, "CSV and xlsx", []Format{CSV, XLSX}},
		{"--sheet", len(o.Sheets) > 0, "xlsx", []Format{XLSX}},
		{"--record", o.Record != "", "XML and JSON", []Format{XML, JSON, JSONL}},
	} {
		heeds := func(s Source) bool { return slices.Contains(flag.formats, s.Format()) }
		if flag.given && !slices.ContainsFunc(sources, heeds) {
			return job.Usagef("%s is for %s, and %s is read as %s; leave it out, or name the real format with --format",
				flag.name, flag.label, sources[0].ID().Name, sources[0].Format())
		}
	}
	return nil
}

// kind is what a source's name and the flags say about its content.
type kind struct {
	format     Format
	extension  string // in lower case, and without that of the compression
	compressed bool
}

var formatsByExtension = map[string]Format{
	".csv": CSV, ".tsv": CSV, ".tab": CSV, ".psv": CSV,
	".jsonl": JSONL, ".ndjson": JSONL, ".json": JSON,
	".xml": XML, ".xlsx": XLSX, ".xlsm": XLSX,
}

// unreadable holds the next step for files that would be nonsense as lines.
var unreadable = map[string]string{
	".xls": saveAs, ".xlsb": saveAs, ".ods": saveAs, ".numbers": saveAs, ".parquet": exportAsCSV, ".dbf": exportAsCSV,
	".tar": unpack, ".tgz": unpack, ".bz2": unpack, ".xz": unpack, ".7z": unpack, ".rar": unpack, ".zip": unpack,
}

const (
	saveAs = "save it as .xlsx or .csv"
	unpack = "unpack it first"
)

var compressions = []string{".gz", ".gzip", ".zst", ".zstd"}

func extensionOf(name string) string { return strings.ToLower(path.Ext(name)) }

func (o *options) kindOf(name string) (kind, error) {
	k := kind{format: o.format, extension: extensionOf(name)}
	if slices.Contains(compressions, k.extension) {
		k.compressed, k.extension = true, extensionOf(strings.TrimSuffix(name, path.Ext(name)))
	}
	switch {
	case k.format != "":
	case formatsByExtension[k.extension] != "":
		k.format = formatsByExtension[k.extension]
	case unreadable[k.extension] != "":
		return k, fmt.Errorf("cannot read this %s file; %s, or name its real format with --format",
			k.extension, unreadable[k.extension])
	case len(o.Sheets) > 0:
		k.format = XLSX
	case o.Record != "":
		k.format = XML
	case o.Fields || o.DescribesTable():
		k.format = CSV
	default:
		k.format = Lines
	}
	return k, nil
}
