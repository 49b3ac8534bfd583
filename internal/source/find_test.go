package source

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
)

// zipped returns an archive of members, given as name and content.
func zipped(t testing.TB, members ...string) string {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for i := 0; i < len(members); i += 2 {
		member, err := w.Create(members[i])
		must(t, err)
		_, err = member.Write([]byte(members[i+1]))
		must(t, err)
	}
	must(t, w.Close())
	return archive.String()
}

func namesOf(sources []Source) []string {
	var names []string
	for _, source := range sources {
		names = append(names, source.ID().Name+" "+string(source.Format()))
	}
	return names
}

func TestFindExpandsInOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"d/b.CSV.gz", "d/a.log", "d/sub/c.ndjson", "d/.hidden", "d/.git/x", "d/towline.db-wal", "d/~$a.xlsx", "[x].txt"} {
		save(t, name, name)
	}
	save(t, "z.zip", zipped(t, "b.xml", "", "dir/", "", `dir\a.csv`, "", "__MACOSX/._b.xml", ""))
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
		wantLines(t, namesOf(find(t, job.Reading{}, strings.Fields(typed)...)), want...)
	}
	wantLines(t, namesOf(find(t, job.Reading{Fields: true}, "d/a.log")), "d/a.log csv")
	wantLines(t, namesOf(find(t, job.Reading{Format: "lines"}, "d/b.CSV.gz")), "d/b.CSV.gz lines")
}

func TestFindRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("empty", 0o750))
	save(t, "a.xls", "x")
	save(t, "cut.zip", zipped(t, "a", "x")[:40])
	save(t, "nested.zip", zipped(t, "a.zip", "x"))
	save(t, "twice.zip", zipped(t, "a", "x", "a", "y"))
	for name, want := range map[string]string{
		"empty": "empty: found no file", "*.csv": "*.csv: found no file", "twice.zip/b": "twice.zip/b: found no file",
		"a.xls": "save it as .xlsx", "cut.zip": "not a whole zip", "nested.zip": "nested.zip/a.zip: ", "twice.zip": "two members",
	} {
		_, err := Find(t.Context(), job.Reading{Sources: []string{name}})
		wantError(t, err, want)
	}
	if _, err := Find(t.Context(), job.Reading{Sources: []string{"missing"}}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, reading := range []job.Reading{{Format: "yaml"}, {Encoding: "klingon"}, {Delimiter: `"`}, {Columns: "a=0"}, {Columns: "a,b=2"}, {Columns: "a,A"}} {
		_, err := Find(t.Context(), reading)
		if !job.IsUsage(err) {
			t.Errorf("%+v gave %v", reading, err)
		}
	}
}

func TestZipMembers(t *testing.T) {
	archive := zipped(t, "a.csv", "a\nx\n")
	damaged := []byte(archive)
	damaged[strings.LastIndex(archive, "PK\x01\x02")+16]++ // the checksum
	check(t, "a.zip", []example{
		{name: "member", content: archive, want: []string{"2: a=x"}},
		{name: "damaged member", content: string(damaged), fails: []string{"a.zip/a.csv: ", "checksum"}},
	})
}

func TestZipWhoseMembersShareBytesIsRefused(t *testing.T) {
	shared := zip.FileHeader{CompressedSize64: 600}
	err := checkMembers(&zip.Reader{File: []*zip.File{{FileHeader: shared}, {FileHeader: shared}}}, 1000)
	wantError(t, err, "zip bomb")
}

func TestURLs(t *testing.T) {
	files := map[string]string{"/a.csv.gz": gzipped(t, "a\nx\n"), "/a.zip": zipped(t, "b.csv", "a\nx\n")}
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
		source := find(t, job.Reading{}, secretly+path)[0]
		got := read(t, source, job.Watermark{}, wholeCuts)
		must(t, got.err)
		wantLines(t, got.records, "2: a=x")
		if strings.Contains(source.ID().Name, "hunter2") || source.Size() <= 0 {
			t.Errorf("got %+v of %d bytes", source.ID(), source.Size())
		}
	}
	err := read(t, find(t, job.Reading{}, secretly+"/gone.csv")[0], job.Watermark{}, wholeCuts).err
	if wantError(t, err, "404"); strings.Count(err.Error(), "gone.csv") != 1 {
		t.Errorf("got %v", err)
	}
}
