package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/towline/towline/internal/testkit"
)

func TestTheMainJobNeedsNothingInstalled(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	text := someLines(1, 50_000)
	shell.Write("big.txt", text)
	mustSay(t, shell.Run("streamer", "run", "./big.txt").Expect(0), "done", "read 50,000", "written 50,000",
		"rejected 0")
	checkWeights(t, testkit.OpenSQLite(t, filepath.Join(shell.Dir, "towline.db")), map[string]string{"big.txt": text})
	mustSay(t, shell.Run("streamer", "status").Expect(0), "done", "big.txt", "50,000")
}

func TestEveryKindOfLineAndSourceLands(t *testing.T) {
	t.Parallel()
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	eachDesk(t, func(t *testing.T, d *desk) {
		files := map[string]string{
			"in/odd.txt":       "a\r\n\n\xff\xfe not UTF-8\n\ttab\\N\n\rcarriage\nno newline at the end",
			"in/empty.txt":     "",
			"in/deep/long.txt": "x\n" + strings.Repeat("y", 100<<10) + "\n" + strings.Repeat("z", 5<<20) + "\nend\n",
			"in/it's \t ü.txt": "a name that needs quoting\n",
			"in/Case.txt":      "1\n",
			"in/case.txt":      "1\n",
			"many-1.log":       someLines(1, 30_000),
			"many-2.log":       someLines(1, 30_000),
		}
		for name, content := range files {
			d.Write(name, content)
		}
		files["two.gz"], files["z.zst"] = "first member\nsecond member\n", someLines(2, 100)
		d.Write("two.gz", gzipOf(t, "first member\n")+gzipOf(t, "second member\n"))
		d.Write("z.zst", string(packer.EncodeAll([]byte(files["z.zst"]), nil)))

		r := d.run(0, "in", "many-*.log", "two.gz", "z.zst", "in/../in/odd.txt")
		checkWeights(t, d.db, files)
		if r.Written != 60_115 {
			t.Fatalf("wrote %d rows", r.Written)
		}
	})
}

func TestStandardInputLandsAndResumes(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	text := someLines(1, 10_000)
	d.Write("all", text)
	d.Script(fmt.Sprintf("head -n 4000 all | streamer run - --name feed --db %s", d.db.URL)).Expect(0)
	r := d.Script(fmt.Sprintf("gzip -c all | streamer run - --name feed --db %s --json", d.db.URL)).Expect(0).Receipt()
	if r.Resumed != 4000 || r.Written != 6000 {
		t.Fatalf("%+v", r)
	}
	checkWeights(t, d.db, map[string]string{"feed": text})
}

func TestInterruptionLeavesAReceiptAndResumes(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		text := someLines(1, 40_000)
		d.Write("a.txt", text)
		p := d.start("a.txt", "--rate", "300")
		d.awaitRows(p, 1)
		p.Interrupt()
		stopped := p.Expect(130).Receipt()
		mustSay(t, p, "interrupted", "to resume: streamer run")
		d.expect("SELECT COUNT(*) FROM weights", fmt.Sprint(stopped.Written))
		if r := d.run(0, "a.txt"); r.Resumed != stopped.Written || r.Read != 40_000 {
			t.Fatalf("stopped with %+v, and resumed with %+v", stopped, r)
		}
		checkWeights(t, d.db, map[string]string{"a.txt": text})
	})
}

func TestBadSourcesAreNamedAndLoseNothing(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	text := someLines(1, 60_000)
	d.Write("good.txt", "1\n")
	d.refuse(1, words("good.txt missing.txt"), "missing.txt")
	d.expect("SELECT name FROM sqlite_master")

	whole := gzipOf(t, text)
	d.Write("cut.gz", whole[:len(whole)*2/3])
	if r := d.refuse(1, words("cut.gz"), "cut.gz").Receipt(); r.State != "failed" {
		t.Fatalf("%+v", r)
	}
	d.Write("cut.gz", whole)
	d.run(0, "cut.gz")
	checkWeights(t, d.db, map[string]string{"cut.gz": text})

	longest := strings.Repeat("x", 64<<20)
	d.Write("huge.txt", "1\n2\n"+longest+"x\n")
	d.refuse(1, words("huge.txt"), "huge.txt:3", "64 MiB")
	d.Write("huge.txt", "1\n2\n"+longest+"\n")
	d.run(0, "huge.txt")
	checkWeights(t, d.db, map[string]string{"cut.gz": text, "huge.txt": "1\n2\n" + longest + "\n"})
}

func TestBadTargetsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		d := newDesk(t, db)
		d.Write("a.txt", "1\n")
		db.Run(t, "CREATE TABLE old (file VARCHAR(200), line BIGINT, weight BIGINT, PRIMARY KEY (file, "+
			"line)) ENGINE=MyISAM",
			"CREATE TABLE other (id INT PRIMARY KEY)")
		for table, want := range map[string]string{"old": "MyISAM", "other": "file"} {
			p := d.start("a.txt", "--table", table)
			if p.Wait() == 0 {
				t.Fatal(p)
			}
			mustSay(t, p, want)
			d.expect("SELECT * FROM " + table)
		}

		const password = "hunter2-s3cret"
		wrong := strings.Replace(db.URL, "root@", "root:"+password+"@", 1)
		mustNotSay(t, d.refuse(1, []string{"a.txt", "--db", wrong}, "password"), password)
		mustNotSay(t, d.refuse(1, []string{"a.txt", "--db",
			"mysql://app:" + password + "@" + testkit.FreeAddress(t) + "/shop"}, "127.0.0.1"), password)
		misplaced := d.start("a.txt", wrong)
		misplaced.Wait()
		mustNotSay(t, misplaced, password)
	})
}
