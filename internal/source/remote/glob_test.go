//go:build unix

package remote

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

// tree is the files that checkGlobs expects a server to have. Each holds its own name.
var tree = []string{
	"out/prices_1.csv", "out/prices_2.csv", "out/prices_2.xml", "out/.prices_3.csv", "out/odd [1] 50%.csv",
	"out/day=1/a.csv", "out/day=2/deep/b.csv", "out/.tmp/c.csv", "outer/d.csv",
}

func writeTree(t *testing.T, home string) {
	for _, name := range tree {
		path := filepath.Join(home, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(name), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// checkGlobs downloads what each pattern matches. address makes a URL of one.
func checkGlobs(t *testing.T, address func(pattern string) string) {
	for pattern, want := range map[string]string{
		"out/prices_*.csv":           "out/prices_1.csv,out/prices_2.csv",
		"out/prices_?.{xml,json}":    "out/prices_2.xml",
		"out/day=*/*.csv":            "out/day=1/a.csv",
		"out/day=*":                  "out/day=1/a.csv,out/day=2/deep/b.csv",
		"out/day=2/":                 "out/day=2/deep/b.csv",
		"**/[a-d].csv":               "out/day=1/a.csv,out/day=2/deep/b.csv,outer/d.csv",
		"{out/day=1,outer}/[ad].csv": "out/day=1/a.csv,outer/d.csv",
		"out/odd [1] 50%.csv":        "out/odd [1] 50%.csv",
		"out/odd*":                   "out/odd [1] 50%.csv",
		"out/*.pdf":                  "",
	} {
		files, err := find(t.Context(), address(pattern), job.Remote{}, isDotted, eager)
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		var got []string
		for _, f := range files {
			content := string(must(readAll(t, f)))
			got = append(got, content)
			if f.Name != Name(address(content)) || f.Listed.Size != int64(len(content)) ||
				time.Since(f.Listed.Modified).Abs() > time.Hour {
				t.Errorf("%s is listed as %s, %+v", content, f.Name, f.Listed)
			}
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s gave %q, want %s", pattern, got, want)
		}
	}
}

func readAll(t *testing.T, f File) ([]byte, error) {
	body, _, err := f.Open(t.Context())
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func escaped(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func TestSFTPGlobs(t *testing.T) {
	s := startSFTP(t)
	writeTree(t, filepath.Join(s.home, "tree"))
	checkGlobs(t, func(pattern string) string { return s.url("ann:right", "tree/"+escaped(pattern)) })
	_, err := find(t.Context(), s.url("ann:right", "none/*.csv"), job.Remote{}, isDotted, eager)
	wantError(t, err, "no folder")

	if err := os.Symlink(".", filepath.Join(s.home, "tree", "loop")); err != nil {
		t.Fatal(err)
	}
	_, err = find(t.Context(), s.url("ann:right", "tree/"), job.Remote{}, isDotted, eager)
	wantError(t, err, "a loop of links")
}

func TestListedFileThatIsReplacedIsAnError(t *testing.T) {
	s := startSFTP(t)
	files := must(find(t.Context(), s.url("ann:right", "*.csv"), job.Remote{}, isDotted, eager))
	s.write("a.csv", file[:100])
	_, err := readAll(t, files[0])
	wantError(t, err, "changed on the server")
}

func TestUnknownSchemeIsNamed(t *testing.T) {
	_, err := Find(t.Context(), "gs://ann:SECRET@lake/a.csv", job.Remote{}, isDotted)
	wantError(t, err, "gs://…: the scheme is not one of")
}
