package test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// content returns "" for a file that is not there.
func (d *desk) content(name string) string {
	d.t.Helper()
	data, err := os.ReadFile(filepath.Join(d.Dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		d.must(err)
	}
	return string(data)
}

func (d *desk) add(name, text string) {
	d.t.Helper()
	d.Write(name, d.content(name)+text)
}

func (d *desk) move(from, to string) {
	d.t.Helper()
	d.must(os.Rename(filepath.Join(d.Dir, from), filepath.Join(d.Dir, to)))
}

func (d *desk) compress(from, to string) {
	d.t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(d.content(from)))
	d.must(errors.Join(err, w.Close()))
	d.Write(to, packed.String())
	d.must(os.Remove(filepath.Join(d.Dir, from)))
}

// rotate does what logrotate does with delaycompress and rotate 3, and leaves an empty log.
func (d *desk) rotate(log string, copyTruncate bool) {
	d.t.Helper()
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(d.Dir, name))
		return err == nil
	}
	if exists(log + ".2.gz") {
		d.move(log+".2.gz", log+".3.gz")
	}
	if exists(log + ".1") {
		d.compress(log+".1", log+".2.gz")
	}
	if copyTruncate {
		d.Write(log+".1", d.content(log))
	} else {
		d.move(log, log+".1")
	}
	d.Write(log, "")
}

// lands runs a job that must write this many rows, and say each of some notes.
func (d *desk) lands(written int64, args string, notes ...string) {
	d.t.Helper()
	r := d.run(0, words(args)...)
	said := strings.Join(r.Notes, "\n")
	unsaid := func(note string) bool { return !strings.Contains(said, note) }
	if r.Written != written || slices.ContainsFunc(notes, unsaid) {
		d.t.Fatalf("%s: want %d written and the notes %q, got %+v", args, written, notes, r)
	}
}

func TestARotatedLogLandsOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("logs/app.log", "a1\na2\n")
		d.lands(2, "logs")

		d.add("logs/app.log", "a3\n")
		d.move("logs/app.log", "logs/app.log.1")
		d.lands(1, "logs --dry-run", "logs/app.log was followed to logs/app.log.1")
		d.lands(1, "logs", "logs/app.log was followed to logs/app.log.1")
		d.Write("logs/app.log", "b1\n")
		d.lands(1, "logs")

		d.add("logs/app.log", "b2\n")
		d.rotate("logs/app.log", true)
		d.add("logs/app.log", "c1\n")
		d.lands(2, "logs", "logs/app.log#2 was followed to logs/app.log.1", "goes by logs/app.log#3")
		d.lands(0, "logs", "nothing was written")

		// A file comes and is rotated unseen, and the oldest is deleted.
		d.rotate("logs/app.log", false)
		d.add("logs/app.log", "d1\n")
		d.rotate("logs/app.log", false)
		d.add("logs/app.log", "e1\n")
		d.move("logs", "kept")
		d.lands(2, "kept")
		d.lands(0, "kept")
		files := map[string]string{
			"logs/app.log": "a1\na2\na3\n", "logs/app.log#2": "b1\nb2\n", "logs/app.log#3": "c1\n",
			"kept/app.log.1": "d1\n", "kept/app.log": "e1\n",
		}
		checkWeights(t, d.db, files)

		d.rotate("kept/app.log", false)
		d.lands(3, "kept --restart")
		checkWeights(t, d.db, files)
	})
}

// Each step adds lines, rotates the log up to twice or moves its folder, and runs the job.
func TestAnyRotationsLandEachLineOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE events (n INT)")
		seed := uint64(len(t.Name()))
		random := rand.New(rand.NewPCG(seed, 1))
		folder, lines := "logs0", 0
		log := func() {
			for range random.IntN(3) {
				lines++
				d.add(folder+"/app.jsonl", fmt.Sprintf("{\"n\":%d}\n", lines))
			}
		}
		d.Write(folder+"/app.jsonl", "")
		for step := range 12 {
			for range min(step, random.IntN(3)) {
				log()
				d.rotate(folder+"/app.jsonl", random.IntN(2) == 0)
			}
			log()
			if random.IntN(5) == 0 {
				d.move(folder, folder+"x")
				folder += "x"
			}
			d.run(0, folder, "--table", "events")
			d.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM events", fmt.Sprintf("%d|%d", lines, lines))
		}
	})
}

func TestALogThatIsRotatedAfterAKillLandsOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		files := map[string]string{"logs/app.log": someLines(1, 3000), "logs/app.log#2": someLines(2, 10)}
		d.Write("logs/app.log", files["logs/app.log"])
		p := d.start("logs", "--rate", "100")
		d.awaitRows(p, 1)
		p.Kill()
		d.compress("logs/app.log", "logs/app.log.1.gz")
		d.Write("logs/app.log", files["logs/app.log#2"])
		if r := d.run(0, "logs"); r.Resumed == 0 || r.Read != 3010 {
			t.Fatalf("%+v", r)
		}
		checkWeights(t, d.db, files)
	})
}

func TestAProgramGetsARotatedLogsLinesOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		for _, flags := range []string{"--table texts", "--discard"} {
			folder := flags[2:4]
			d.Write("f.jq", "{text, _line}")
			args := append(words(folder+" "+flags), "--exec", "jq --unbuffered -cf f.jq")
			d.Write(folder+"/app.log", "a\nb\n")
			d.start(args...).Expect(0)
			d.add(folder+"/app.log", "c\n")
			d.rotate(folder+"/app.log", false)
			d.add(folder+"/app.log", "d\n")
			if r := d.start(args...).Expect(0).Receipt(); r.Resumed != 2 || r.Read != 4 {
				t.Fatalf("%s: %+v", flags, r)
			}
		}
		d.expect("SELECT text FROM texts ORDER BY 1", "a", "b", "c", "d")
	})
}

func TestOnlyAMovedFileInheritsAWatermark(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("days/1.log", "ok\n")
		d.lands(1, "days")
		d.Write("days/2.log", "ok\n")
		d.lands(1, "days/2.log")
		d.add("days/1.log", "more\n")
		d.Write("days/3.log", "ok\nlonger\n")
		d.lands(3, "days")
		d.move("days", "past")
		d.Write("past/4.log", "ok\n")
		d.lands(1, "past")
		checkWeights(t, d.db, map[string]string{
			"days/1.log": "ok\nmore\n", "days/2.log": "ok\n", "days/3.log": "ok\nlonger\n", "past/4.log": "ok\n",
		})
	})
}

func TestLogsThatStartAlikeAreToldApart(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("logs/app.log.1", "start\n")
	d.Write("logs/app.log", "start\nx\n")
	d.lands(3, "logs")
	d.rotate("logs/app.log", false)
	d.add("logs/app.log", "start\ny\n")
	d.lands(2, "logs")
	checkWeights(t, d.db, map[string]string{
		"logs/app.log.1": "start\n", "logs/app.log": "start\nx\n", "logs/app.log#2": "start\ny\n",
	})
}

func TestAnEditedFileIsNotTakenForARotatedOne(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	files := map[string]string{"logs/app.log": "a\n", "logs/app.log.1": "b\nc\n", "logs/other.log": "d\ne\n"}
	for name, content := range files {
		d.Write(name, content)
	}
	d.lands(5, "logs")
	d.rotate("logs/app.log", false)
	d.Write("logs/other.log", "D\ne\n")
	d.refuse(1, words("logs"), "logs/other.log", "--name", "--restart")
	d.refuse(1, words("logs/app.log"), "name the rotated file too")
	checkWeights(t, d.db, files)
	d.Write("logs/other.log", files["logs/other.log"])
	d.lands(0, "logs")
}

// The first release stored neither a file's path nor its first record's hash.
func TestAWatermarkOfTheFirstReleaseIsFollowed(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		for i, rotate := range []func(){
			func() { d.move("logs", "kept"); d.add("kept/app.log", "c\n") },
			func() { d.rotate("logs/app.log", true); d.add("logs/app.log", "c\n") },
		} {
			d.must(os.RemoveAll(filepath.Join(d.Dir, "kept")))
			d.Write("logs/app.log", "a\nb\n")
			name := fmt.Sprint(" --name n", i)
			d.lands(2, "logs"+name)
			d.db.Run(t, "UPDATE towline_sources SET watermark = "+
				`'{"source":"","records":2,"format":"lines","done":true,"state":{"hash":"a592bad2776c4e8e"}}'`)
			rotate()
			d.lands(1, []string{"kept", "logs"}[i]+name, "was followed")
		}
	})
}

func TestAHalfWrittenLine(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("logs/app.log", "a\nha")
		d.lands(2, "logs")
		d.add("logs/app.log", "lf\nb\n")
		d.lands(2, "logs", "logs/app.log:2 was half written")
		d.add("logs/app.log", "c\nwh")
		d.lands(1, "logs", "logs/app.log:5 has no line end yet")
		d.add("logs/app.log", "o")
		d.lands(0, "logs", "logs/app.log:5 has no line end yet")
		d.add("logs/app.log", "le\ncut")
		d.rotate("logs/app.log", false)
		d.add("logs/app.log", "ne")
		d.lands(1, "logs", "logs/app.log.1:6 has no line end yet", "logs/app.log:1 has no line end yet")
		d.add("logs/app.log", "w\n")
		d.rotate("logs/app.log", false)
		d.lands(2, "logs")
		checkWeights(t, d.db, map[string]string{"logs/app.log": "a\nhalf\nb\nc\nwhole\ncut", "logs/app.log.1": "new\n"})
	})
}

func TestAHalfThatLandedInAnotherTable(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (n INT, m INT)")
		d.Write("t.jsonl", "{\"n\":1}\n{\"n\":")
		d.run(3, "t.jsonl")
		d.add("t.jsonl", "2}\n")
		d.lands(1, "t.jsonl", "t.jsonl:2 was half written")
		d.expect("SELECT COUNT(*) FROM towline_rejects", "0")

		d.Write("t.csv", "n,m\n3,1")
		d.lands(1, "t.csv")
		discarding := words("t.csv --discard --set n=n")
		d.start(discarding...).Expect(0)
		d.add("t.csv", "0\n")
		d.refuse(1, words("t.csv"), "line 2 landed when it was half written", "--restart")
		if r := d.start(discarding...).Expect(0).Receipt(); r.Read != 1 || r.Resumed != 0 {
			t.Fatalf("%+v", r)
		}
		d.expect("SELECT n FROM t ORDER BY 1", "1", "2", "3")
	})
}

func TestAStoppedJobLandsALastLineThatNeverHadAnEnd(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	content := someLines(1, 2000) + "last"
	d.Write("a.txt", content)
	d.interrupt("a.txt")
	d.run(0, "a.txt")
	checkWeights(t, d.db, map[string]string{"a.txt": content})
}

func TestAFileThatIsRewrittenUnderAJobFailsIt(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9), note VARCHAR(300))")
		version := func(tag string) string { return numbered("sku,note", "S%d,"+strings.Repeat(tag, 250), 4000) }
		d.Write("p.csv", version("o"))
		p := d.start(words("p.csv --rate 500")...)
		p.WaitUntil("a commit", func() bool { return len(d.db.Rows(t, "SELECT 1 FROM p LIMIT 1")) > 0 })
		d.Write("p.csv", version("n"))
		mustSay(t, p.Expect(1), "p.csv: the file ", "after the job started")
		d.expect("SELECT COUNT(*) FROM p WHERE note LIKE '%n%'", "0")
	})
}
