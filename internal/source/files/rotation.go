package files

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

// rotation matches the number or date, and the compression, that a rotated file's name has gained.
var rotation = regexp.MustCompile(`(?i)[-._]\d[-._\dT]*(\.(gz|gzip|zst|zstd))?$`)

// Series returns the name that a file had before its rotation: app.log for app.log.2.gz, and for
// app-2026-01-31.log.
func Series(name string) string {
	if before := rotation.ReplaceAllString(name, ""); before != name {
		return before
	}
	if slices.Contains(compressions, extensionOf(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return rotation.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "") + path.Ext(name)
}

// readRotatedAlike gives a file such as events.jsonl.1 the format that it had before its rotation.
// A job of nothing but lines stays one.
func (f *finder) readRotatedAlike() {
	if !slices.ContainsFunc(f.found, func(s source.Source) bool { return !s.Traits().Plain }) {
		return
	}
	for _, s := range f.found {
		rotated := s.(*file)
		before := rotation.ReplaceAllString(rotated.id.Name, "")
		was, err := typeOf(before, *f.flags)
		if err == nil && rotated.id.Path != "" && formats.ByExtension(was.extension) != nil {
			alike := *rotated.treatment
			alike.fileType.format, alike.fileType.extension = was.format, was.extension
			rotated.treatment = f.share(alike)
		}
	}
}
