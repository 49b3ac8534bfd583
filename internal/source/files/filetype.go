package files

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

// unreadable holds the next step for files that would be nonsense as lines.
var unreadable = map[string]string{
	".xls": saveAs, ".xlsb": saveAs, ".ods": saveAs, ".numbers": saveAs, ".dbf": exportAsCSV,
	".tar": unpack, ".tgz": unpack, ".bz2": unpack, ".xz": unpack, ".7z": unpack, ".rar": unpack, ".zip": unpack,
}

const (
	saveAs = "save it as .xlsx or .csv"
	unpack = "unpack it first"
)

var compressions = []string{".gz", ".gzip", ".zst", ".zstd"}

func extensionOf(name string) string { return strings.ToLower(path.Ext(name)) }

// fileType is what a source's name and the flags say about its content.
type fileType struct {
	format     source.Format
	extension  string // in lower case, and without that of the compression
	compressed bool
}

func typeOf(name string, flags job.Reading) (fileType, error) {
	t := fileType{extension: extensionOf(name)}
	if slices.Contains(compressions, t.extension) {
		t.compressed, t.extension = true, extensionOf(strings.TrimSuffix(name, path.Ext(name)))
	}
	t.format = cmp.Or(formats.Named(flags.Format), formats.ByExtension(t.extension))
	if advice := unreadable[t.extension]; t.format == nil && advice != "" {
		return t, fmt.Errorf("cannot read this %s file; %s, or name its real format with --format", t.extension, advice)
	}
	t.format = cmp.Or(t.format, formats.ByFlags(flags))
	return t, nil
}
