package live

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// format1 returns a copy of a journal that a killed writer left, with updates for shop.db both
// filed and in the inbox.
func format1(t testing.TB) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	return dir
}

func TestAJournalOfFormat1IsReplayed(t *testing.T) {
	d := testkit.OpenSQLite(t, filepath.Join(t.TempDir(), "shop.db"))
	d.Run(t, "CREATE TABLE inventory (sku VARCHAR(32) NOT NULL PRIMARY KEY, stock INT NOT NULL, "+
		"version BIGINT NOT NULL)")
	database, err := dialects.Open(db.Options{URL: d.URL})
	must(t, err)
	defer database.Close()
	w, err := Open(t.Context(), Options{
		DB: database, Target: job.Target{Table: "inventory_{day}", Like: "inventory", Mode: job.Upsert,
			Version: "version"},
		Journal: format1(t), MaxJournal: 1 << 30, Flush: time.Hour, Log: zerolog.Nop(),
	})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for w.Status().Pending > 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	w.Run(ctx)
	must(t, w.Close())
	got := d.Rows(t, "SELECT * FROM inventory_20260304 UNION ALL SELECT * FROM inventory_20260305")
	if want := [][]string{{"A-1", "6", "2"}, {"B-2", "9", "1"}}; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAJournalOfALaterFormatIsRefused(t *testing.T) {
	dir := format1(t)
	j, err := openJournal(dir, func([]*part) {})
	must(t, err)
	_, err = j.db.Exec("PRAGMA user_version = 2")
	must(t, err)
	must(t, j.close())
	if _, err := openJournal(dir, func([]*part) {}); err == nil || !strings.Contains(err.Error(), "upgrade Towline") {
		t.Fatalf("got %v", err)
	}
}

func TestATrimmedJournalShrinksAndNumbersOn(t *testing.T) {
	const chunks = 40
	dir := filepath.Join(t.TempDir(), "a b?#%41")
	j, err := openJournal(dir, func([]*part) {})
	must(t, err)
	for range chunks {
		must(t, j.add([]*part{{chunk: chunk{count: 2,
			lines: bytes.Repeat([]byte(strings.Repeat(" ", maxBody/2)+"{}\n"), 2)}}}, func([]*part) {}))
		must(t, j.drainInbox())
	}
	for n := range int64(chunks) {
		must(t, j.trim([]*batch{{queue: &queue{}, last: 2 * (n + 1)}}))
	}
	must(t, j.close())
	info, err := os.Stat(filepath.Join(dir, journalFile))
	must(t, err)
	j, err = openJournal(dir, func([]*part) {})
	must(t, err)
	if j.next != 2*chunks+1 || info.Size() > (sparePages+freedPages)*4096 {
		t.Fatalf("the next number is %d, and the file has %d bytes", j.next, info.Size())
	}
	must(t, j.close())
}

// Whatever a body holds, each line is either refused or accepted, and then is a row again at its flush.
func FuzzAcceptedUpdatesReadAgain(f *testing.F) {
	j, err := openJournal(format1(f), func([]*part) {})
	must(f, err)
	_, known, err := j.loadDescription()
	must(f, err)
	must(f, j.close())
	s, err := newSchema(known, nil)
	must(f, err)
	f.Add([]byte(`{"day":"2026-03-04","sku":"a","stock":1,"version":1}` + "\r\n\n" +
		`{"Day":7,"SKU":"b","stock":"2","version":1}` + "\n{}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		r := new(request)
		parts, fates := r.groupByTable(s, body), map[int]int{}
		for _, refusal := range r.Refused {
			fates[refusal.Line]++
		}
		for _, p := range parts {
			for _, place := range p.lineNumbers {
				fates[place]++
			}
			lines := strings.SplitAfter(string(p.lines), "\n")
			if int64(len(lines)-1) != p.count {
				t.Fatalf("%d updates in %q", p.count, p.lines)
			}
			for _, line := range lines[:p.count] {
				must(t, s.read([]byte(line), func(r *row.Row) error {
					if r.Shard != p.shard {
						t.Fatalf("%q went to %s and then to %s", line, p.shard, r.Shard)
					}
					return nil
				}))
			}
		}
		for i, line := range bytes.Split(body, []byte{'\n'}) {
			if fates[i+1] != min(len(bytes.TrimSpace(line)), 1) {
				t.Fatalf("line %d has %d fates", i+1, fates[i+1])
			}
		}
	})
}

// A crash may leave any start of the last write, and anything after that. The updates before it
// come back, each with its table and in order, and the last write's come whole or not at all.
func FuzzATornJournalKeepsWhatWasAcknowledged(f *testing.F) {
	f.Add("a\tb\x00\r", uint16(0), []byte{})
	f.Add("{}", uint16(4200), []byte{})
	f.Add(strings.Repeat("long", 3000), uint16(9000), bytes.Repeat([]byte{0xFF}, 9000))
	f.Add("", uint16(math.MaxUint16), []byte("after"))
	f.Fuzz(func(t *testing.T, update string, reached uint16, garbage []byte) {
		dir, crashed := t.TempDir(), t.TempDir()
		j, err := openJournal(dir, func([]*part) {})
		must(t, err)
		defer j.close()
		want := map[string]string{}
		add := func(shard, mark string) {
			line := mark + strings.ReplaceAll(update, "\n", "") + "\n"
			want[shard] += line
			must(t, j.add([]*part{{chunk: chunk{shard: shard, count: 1, lines: []byte(line)}}}, func([]*part) {}))
		}
		log := func() []byte {
			data, err := os.ReadFile(j.path + "-wal")
			must(t, err)
			return data
		}
		add("a", "1")
		must(t, j.drainInbox())
		add("", "2")
		add("a", "3")
		synced := len(log())
		add("torn", "4")
		whole := log()
		must(t, os.CopyFS(crashed, os.DirFS(dir)))
		torn := append(slices.Clone(whole[:min(synced+int(reached), len(whole))]), garbage...)
		must(t, os.WriteFile(filepath.Join(crashed, journalFile+"-wal"), torn, 0o600))
		if !bytes.HasPrefix(torn, whole) {
			want["torn"] = ""
		}

		again, err := openJournal(crashed, func([]*part) {})
		must(t, err)
		defer again.close()
		for shard, lines := range want {
			chunks, err := again.oldest(shard)
			must(t, err)
			got := ""
			for _, c := range chunks {
				got += string(c.lines)
			}
			if got != lines {
				t.Fatalf("the table %q has %q, want %q", shard, got, lines)
			}
		}
	})
}
