package files_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/files"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestFindExpandsInOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"d/b.CSV.gz", "d/a.log", "d/sub/c.ndjson", "d/.hidden", "d/.git/x",
		"d/towline.db-wal", "d/~$a.xlsx", "[x].txt"} {
		Save(t, name, name)
	}
	Save(t, "z.zip", Zipped(t, "b.xml", "", "dir/", "", `dir\a.csv`, "", "__MACOSX/._b.xml", ""))
	all := []string{"d/a.log lines", "d/b.CSV.gz csv", "d/sub/c.ndjson jsonl"}
	for typed, want := range map[string][]string{
		"d":                           all,
		"./d/ d/a.log d/sub":          all,
		"d/**":                        all,
		"d/*.{log,gz}":                all[:2],
		"d/.hidden [x].txt - -":       {"d/.hidden lines", "[x].txt lines", "- lines"},
		"z.zip":                       {"z.zip/b.xml xml", "z.zip/dir/a.csv csv"},
		"z.zip/dir/a.csv z.zip/*.xml": {"z.zip/dir/a.csv csv", "z.zip/b.xml xml"},
		"z.zip/b.xml z.zip":           {"z.zip/b.xml xml", "z.zip/dir/a.csv csv"},
	} {
		WantLines(t, NamesOf(Find(t, job.Reading{}, strings.Fields(typed)...)), want...)
	}
	WantLines(t, NamesOf(Find(t, job.Reading{Fields: true}, "d/a.log")), "d/a.log csv")
	WantLines(t, NamesOf(Find(t, job.Reading{Format: "lines"}, "d/b.CSV.gz")), "d/b.CSV.gz lines")
}

func TestFindRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	Must(t, os.Mkdir("empty", 0o750))
	Save(t, "a.xls", "x")
	Save(t, "cut.zip", Zipped(t, "a", "x")[:40])
	Save(t, "nested.zip", Zipped(t, "a.zip", "x"))
	Save(t, "twice.zip", Zipped(t, "a", "x", "a", "y"))
	for name, want := range map[string]string{
		"empty": "empty: found no file", "*.csv": "*.csv: found no file", "twice.zip/b": "twice.zip/b: found no file",
		"a.xls": "save it as .xlsx", "cut.zip": "not a whole zip", "nested.zip": "nested.zip/a.zip: ",
		"twice.zip": "two members",
	} {
		_, err := files.Find(t.Context(), job.Reading{Sources: []string{name}})
		WantError(t, err, want)
	}
	if _, err := files.Find(t.Context(), job.Reading{Sources: []string{"missing"}}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, reading := range []job.Reading{{Format: "yaml"}, {Encoding: "klingon"}, {Delimiter: `"`}, {Columns: "a=0"},
		{Columns: "a,b=2"}, {Columns: "a,A"}} {
		_, err := files.Find(t.Context(), reading)
		if !job.IsUsage(err) {
			t.Errorf("%+v gave %v", reading, err)
		}
	}
}

func TestZipMembers(t *testing.T) {
	archive := Zipped(t, "a.csv", "a\nx\n")
	damaged := []byte(archive)
	damaged[strings.LastIndex(archive, "PK\x01\x02")+16]++ // the checksum
	Check(t, "a.zip", []Example{
		{Name: "member", Content: archive, Want: []string{"2: a=x"}},
		{Name: "damaged member", Content: string(damaged), Fails: []string{"a.zip/a.csv: ", "checksum"}},
	})
}

func TestURLs(t *testing.T) {
	files := map[string]string{"/a.csv.gz": Gzipped(t, "a\nx\n"), "/a.zip": Zipped(t, "b.csv", "a\nx\n")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	}))
	defer server.Close()
	secretly := strings.Replace(server.URL, "//", "//me:hunter2@", 1)
	for path := range files {
		src := Find(t, job.Reading{}, secretly+path)[0]
		got := Read(t, src, job.Watermark{}, WholeCuts)
		Must(t, got.Err)
		WantLines(t, got.Records, "2: a=x")
		if strings.Contains(src.ID().Name, "hunter2") || src.Size() <= 0 {
			t.Errorf("got %+v of %d bytes", src.ID(), src.Size())
		}
	}
	err := Read(t, Find(t, job.Reading{}, secretly+"/gone.csv")[0], job.Watermark{}, WholeCuts).Err
	if WantError(t, err, "404"); strings.Count(err.Error(), "gone.csv") != 1 {
		t.Errorf("got %v", err)
	}
}
