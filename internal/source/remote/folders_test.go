package remote

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"
)

// memoryFolders is a browser of files in memory.
type memoryFolders struct{ fstest.MapFS }

func (m memoryFolders) names(folder string) (names []string, err error) {
	entries, err := m.ReadDir(path.Join(".", folder))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (m memoryFolders) stat(name string) (Info, bool, error) {
	info, err := m.Stat(path.Join(".", name))
	if err != nil {
		return Info{}, false, fs.ErrNotExist
	}
	return Info{}, info.IsDir(), nil
}

// SFTP and FTP skip the folders that cannot hold a match, and S3 tries every key. Both must find the same files.
func FuzzWalkSkipsNoMatch(f *testing.F) {
	files := []string{"a/.h/x", "a/b/c/x", "a/b/y", "a/x", "ab/x", "b/a/x", "x"}
	server := memoryFolders{fstest.MapFS{}}
	for _, name := range files {
		server.MapFS[name] = &fstest.MapFile{}
	}
	for _, glob := range []string{"*", "a/", "x/", "*/x", "**/x", "{a/b,b}/*", "a*/**/[xy]", "?/?/", `a/[^x]/\y`} {
		f.Add(glob)
	}
	browse := func(ctx context.Context) (browser, error) { return server, ctx.Err() }
	f.Fuzz(func(t *testing.T, glob string) {
		p := pattern{text: "/" + glob, hidden: func(name string) bool { return strings.HasPrefix(name, ".") }}
		folder, _ := p.split()
		// The library reads three stars in one way at the end of a pattern, and in another within it.
		plain := len(glob) < 24 && fs.ValidPath(strings.TrimSuffix(glob, "/")) && !strings.Contains(glob, "***")
		if !plain || !isPattern(glob) || !doublestar.ValidatePattern(glob) {
			return
		}
		var got, want []string
		for _, name := range files {
			if below, inside := strings.CutPrefix("/"+name, folder); inside && p.matches(below) {
				want = append(want, "/"+name)
			}
		}
		found, err := walkFolders(t.Context(), browse, p, func(request func() error) error { return request() })
		for _, e := range found {
			got = append(got, e.path)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s found %q (%v), want %q", glob, got, err, want)
		}
	})
}
