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
}

func newOptions(reading job.Reading) (*options, error) {
	o := &options{Reading: reading, format: Format(strings.ToLower(reading.Format)), delimiter: reading.Delimiter}
	if !slices.Contains([]Format{"", Lines, CSV, JSONL, JSON, XML, XLSX}, o.format) {
		return nil, job.Usagef("--format %q is not one of lines, csv, jsonl, json, xml and xlsx", reading.Format)
	}
	if reading.Encoding != "" {
		var ok bool
		if o.charset, ok = findCharset(reading.Encoding); !ok {
			return nil, job.Usagef("--encoding %q is not known; use a name such as windows-1252, iso-8859-2, utf-16le or shift_jis", reading.Encoding)
		}
	}
	if o.delimiter == `\t` || strings.EqualFold(o.delimiter, "tab") {
		o.delimiter = "\t"
	}
	if strings.ContainsAny(o.delimiter, "\"\r\n") {
		return nil, job.Usagef("--delimiter cannot hold a quote or a line end")
	}
	var err error
	o.columns, err = parseColumns(reading.Columns)
	return o, err
}

// checkHeeded refuses a flag that is for none of the sources' formats.
func (o *options) checkHeeded(sources []Source) error {
	for _, flag := range []struct {
		name, value, label string
		formats            []Format
	}{
		{"--delimiter", o.Delimiter, "CSV", []Format{CSV}},
		{"--columns", o.Columns, "CSV and xlsx", []Format{CSV, XLSX}},
		{"--sheet", o.Sheet, "xlsx", []Format{XLSX}},
		{"--record", o.Record, "XML and JSON", []Format{XML, JSON, JSONL}},
	} {
		if flag.value != "" && !slices.ContainsFunc(sources, func(s Source) bool { return slices.Contains(flag.formats, s.Format()) }) {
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
	".xls": saveAs, ".xlsb": saveAs, ".ods": saveAs, ".numbers": saveAs, ".parquet": "export it as CSV",
	".tar": unpack, ".tgz": unpack, ".bz2": unpack, ".xz": unpack, ".7z": unpack, ".rar": unpack, ".zip": unpack,
}

const (
	saveAs = "save it as .xlsx or .csv"
	unpack = "unpack it first"
)

func extensionOf(name string) string { return strings.ToLower(path.Ext(name)) }

func (o *options) kindOf(name string) (kind, error) {
	k := kind{format: o.format, extension: extensionOf(name)}
	if slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd"}, k.extension) {
		k.compressed, k.extension = true, extensionOf(strings.TrimSuffix(name, path.Ext(name)))
	}
	switch {
	case k.format != "":
	case formatsByExtension[k.extension] != "":
		k.format = formatsByExtension[k.extension]
	case unreadable[k.extension] != "":
		return k, fmt.Errorf("cannot read this %s file; %s", k.extension, unreadable[k.extension])
	case o.Sheet != "":
		k.format = XLSX
	case o.Record != "":
		k.format = XML
	case o.Fields || o.Columns != "" || o.Delimiter != "":
		k.format = CSV
	default:
		k.format = Lines
	}
	return k, nil
}
