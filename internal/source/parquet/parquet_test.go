package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	"github.com/towline/towline/internal/source/parquet"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func written[T any](t testing.TB, rows []T, options ...library.WriterOption) string {
	t.Helper()
	var file bytes.Buffer
	Must(t, library.Write(&file, rows, options...))
	return file.String()
}

type offer struct {
	ID    int64  `parquet:"id"`
	Stock int64  `parquet:"stock"`
	Notes string `parquet:"notes,plain"`
}

func offers(count int) []offer {
	rows := make([]offer, count)
	for i := range rows {
		rows[i] = offer{int64(i), int64(i % 10), fmt.Sprintf("%0100d", i)}
	}
	return rows
}

// counted is a file's content that counts what is read of it.
type counted struct {
	*strings.Reader
	bytes, reads atomic.Int64
	failure      error // of reads in the first half
}

func (c *counted) Close() error { return nil }

func (c *counted) ReadAt(p []byte, offset int64) (int, error) {
	if c.failure != nil && offset < c.Size()/2 {
		return 0, c.failure
	}
	c.bytes.Add(int64(len(p)))
	c.reads.Add(1)
	return c.Reader.ReadAt(p, offset)
}

// readAll reads a file to its end, and returns the watermarks.
func readAll(t *testing.T, content *counted, file source.File) (marks []job.Watermark, err error) {
	file.RandomAccess = func(context.Context) (source.Content, error) { return content, nil }
	file.Size = content.Size
	r, err := parquet.Format{}.Open(t.Context(), &file)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	parser, err := formats.NewParser(r.Layout())
	Must(t, err)
	// A few bytes of a valid file can stand for any number of rows.
	for cut := (source.Cut{}); !cut.Watermark.Done && len(marks) < 100; marks = append(marks, cut.Watermark) {
		if cut, err = r.Cut(t.Context(), source.Limit{Records: 1000, Bytes: 1 << 20}); err != nil {
			return marks, err
		}
		records, err := parser.Parse(cut.Data, cut.Line)
		if err != nil || len(records) != cut.Records {
			t.Fatalf("a cut of %d records holds %d: %v", cut.Records, len(records), err)
		}
		for _, r := range records {
			for _, v := range r.Values {
				if (v.Kind == record.JSON || v.Kind == record.Number) && !json.Valid(v.Data) {
					t.Fatalf("%q is not JSON", v.Data)
				}
			}
		}
	}
	return marks, nil
}

func TestOnlyWhatIsNeededIsRead(t *testing.T) {
	indexed := written(t, offers(40_000), library.PageBufferSize(32<<10))
	for name, file := range map[string]string{"with a page index": indexed, "without one": withoutIndex(t, indexed)} {
		t.Run(name, func(t *testing.T) {
			read := func(from source.File) (*counted, []job.Watermark) {
				content := &counted{Reader: strings.NewReader(file)}
				marks, err := readAll(t, content, from)
				Must(t, err)
				return content, marks
			}
			size := int64(len(file))
			distant, marks := read(source.File{Version: "1", Slow: true})
			if distant.bytes.Load() > size*11/10 || distant.reads.Load() > 10 {
				t.Errorf("a server was asked %d times for %d of %d bytes", distant.reads.Load(), distant.bytes.Load(),
					size)
			}
			resumed, rest := read(source.File{Version: "1", From: marks[37]})
			if resumed.bytes.Load() > size/5 || !reflect.DeepEqual(rest, marks[38:]) {
				t.Errorf("the last twentieth took %d of %d bytes, and ends at %+v", resumed.bytes.Load(), size, rest)
			}
			unused := func([]string) []string { return []string{"notes"} }
			if narrow, _ := read(source.File{Evidence: source.Evidence{Unused: unused}}); narrow.bytes.Load() > size/5 {
				t.Errorf("two narrow columns took %d of %d bytes", narrow.bytes.Load(), size)
			}
		})
	}
}

// withoutIndex gives a file a footer that names no page index, as PyArrow and DuckDB write it.
func withoutIndex(t *testing.T, file string) string {
	opened, err := library.OpenFile(strings.NewReader(file), int64(len(file)))
	Must(t, err)
	for _, group := range opened.Metadata().RowGroups {
		for i := range group.Columns {
			group.Columns[i].OffsetIndexOffset, group.Columns[i].ColumnIndexOffset = 0, 0
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), opened.Metadata())
	Must(t, err)
	return file + string(binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))) + "PAR1"
}

func TestAnotherFileGoesOnOnlyWithTheSameRows(t *testing.T) {
	rows := offers(100)
	before := written(t, rows[:50])
	mark := Read(t, SourceOf(t, "a.parquet", before, job.Reading{}), job.Watermark{}, WholeCuts).Last()
	for name, src := range map[string]source.Source{
		"longer":     SourceOf(t, "a.parquet", written(t, rows), job.Reading{}),
		"compressed": SourceOf(t, "a.parquet.gz", Gzipped(t, written(t, rows)), job.Reading{}),
		"piped":      StreamOf(t, "-", strings.NewReader(written(t, rows)), job.Reading{Format: "parquet"}),
	} {
		if got := Read(t, src, mark, WholeCuts); got.Err != nil || len(got.Records) != 50 {
			t.Errorf("%s: got %d records, %v", name, len(got.Records), got.Err)
		}
	}
	rows[25].Stock++
	after := written(t, rows[:50])
	if len(after) != len(before) || after[len(after)-300:] != before[len(before)-300:] {
		t.Fatal("the footer shows the change")
	}
	got := Read(t, SourceOf(t, "a.parquet", after, job.Reading{}), mark, WholeCuts)
	if !errors.Is(got.Err, source.ErrChanged) {
		t.Errorf("got %q, %v", got.Records, got.Err)
	}
}

func TestValuesWithNoPlainForm(t *testing.T) {
	type inner struct {
		Name string `parquet:"name"`
	}
	type odd struct {
		At    int64   `parquet:"at,timestamp(nanosecond)"`
		Day   int32   `parquet:"day,date"`
		Owner inner   `parquet:"owner"`
		Old   []int32 `parquet:"old"`
	}
	file := written(t, []odd{{-1, 3_000_000, inner{"Ann"}, []int32{1, 2}}, {Owner: inner{"\xff"}}})
	Check(t, "a.parquet", []Example{
		{Name: "read", Content: file, Reading: job.Reading{Paths: []string{"owner.name", "old[1]", "old.7"}},
			Want: []string{
				`1: at=1969-12-31 23:59:59.999999999 day=+10183-09-21 owner=json:{"name":"Ann"} old=json:[1,2] ` +
					`owner.name=Ann old[1]=#2 old.7=null`,
				"2: rejected: owner holds text that is not UTF-8",
			}},
		{Name: "no rows", Content: written(t, []odd{})},
		{Name: "cut short", Content: file[:len(file)-1],
			Fails: []string{"a.parquet: this is not a whole Parquet file"}},
		{Name: "empty", Fails: []string{"not a whole Parquet file"}},
		{Name: "encrypted", Content: file[:len(file)-1] + "E", Fails: []string{"encrypted"}},
		{Name: "damaged", Content: file[:40] + "\xff\xff" + file[42:],
			Fails: []string{"a.parquet: the Parquet file is damaged"}},
		{Name: "another name", File: "a.csv", Content: file, Fails: []string{"add --format parquet"}},
	})
}

func TestFailedReadIsNoDamage(t *testing.T) {
	content := &counted{Reader: strings.NewReader(written(t, offers(100))), failure: fmt.Errorf("lost: %w", io.EOF)}
	if _, err := readAll(t, content, source.File{}); !errors.Is(err, content.failure) {
		t.Fatalf("got %v", err)
	}
}

func samples(t testing.TB) (files [][]byte) {
	paths, _ := filepath.Glob("testdata/*.parquet")
	for _, path := range paths {
		file, err := os.ReadFile(path)
		Must(t, err)
		files = append(files, file)
	}
	return files
}

// readDamaged checks that any bytes give valid values or an error, from the start and after a resume.
func readDamaged(t *testing.T, file []byte) {
	from := source.File{Version: "1", Flags: job.Reading{Paths: []string{"place.zips.0"}}}
	if marks, _ := readAll(t, &counted{Reader: strings.NewReader(string(file))}, from); len(marks) > 0 {
		from.From = marks[0]
		from.From.Records /= 2
		_, _ = readAll(t, &counted{Reader: strings.NewReader(string(file))}, from)
	}
}

func TestDamageNeverCrashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, file := range samples(t) {
		for range 150 {
			damaged := bytes.Clone(file)
			damaged[random.IntN(len(file))] = byte(random.Uint32())
			readDamaged(t, damaged)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range samples(f) {
		f.Add(file)
	}
	f.Fuzz(readDamaged)
}
