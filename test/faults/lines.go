//go:build unix

package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// tellLines weighs a folder of files into a table that the job creates. On later nights the files
// have grown and have company, or one has changed and the job is restarted.
func (s *story) tellLines() {
	var files [][]string
	landed := 0
	for night := 0; s.goesOn(night); night++ {
		args := []string{"logs"}
		if night > 0 && chance(s.r, 0.3) {
			shuffle(s.r, files[0])
			s.writeLines(0, files[0])
			s.expectRefusal(args)
			files[0], landed, args = files[0][len(files[0])/2:], 0, append(args, "--restart")
		}
		files = append(files, make([][]string, 1+s.r.IntN(2))...)
		var want []string
		for i := range files {
			for range s.size / len(files) {
				files[i] = append(files[i], strings.Repeat(fmt.Sprintf("%x\xff ", s.r.Uint32()), s.r.IntN(4)))
			}
			name := s.writeLines(i, files[i])
			for n, line := range files[i] {
				want = append(want, fmt.Sprintf("%s|%d|%d", name, n+1, int64(xxhash.Sum64String(line))))
			}
		}

		j := s.newJob(len(want)-landed, args...)
		h := s.complete(j)
		s.compareRows("SELECT file, line, weight FROM "+s.table, want)
		s.compareRejects(j, nil, nil)
		s.compareReceipts(h, allWritten(len(want)), int64(landed))
		s.matched(j, len(want)-landed)
		landed = len(want)
	}
}

// expectRefusal runs a job whose committed lines have changed, though not in size or number.
func (s *story) expectRefusal(args []string) {
	s.steady.RLock()
	defer s.steady.RUnlock()
	p := s.shell.Run("streamer", append([]string{"run", "--table", s.table, "--db", s.db.URL}, args...)...).Expect(1)
	if !strings.Contains(p.Stderr(), "--restart") {
		s.t.Fatalf("%s: a changed file was not refused as such: %v", s.table, p)
	}
}

// writeLines saves the second of every three files compressed, and returns the file's name.
func (s *story) writeLines(number int, lines []string) string {
	name, text := fmt.Sprintf("logs/%d.log", number), strings.Join(lines, "\n")+"\n"
	if number%3 == 1 {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(text))
		must(s.t, err)
		must(s.t, w.Close())
		name, text = name+".gz", packed.String()
	}
	s.shell.Write(name, text)
	return name
}

// tellAnswers has a program answer the lines of a growing file, into a table with no key that the job
// creates from the first answers.
func (s *story) tellAnswers() {
	var lines []string
	for night := 0; s.goesOn(night); night++ {
		landed := len(lines)
		for range s.size {
			lines = append(lines, fmt.Sprintf("line %08x", s.r.Uint32()))
		}
		j := s.newJob(s.size, s.writeLines(0, lines), "--exec", program)
		h := s.complete(j)
		s.compareRows("SELECT text FROM "+s.table, lines)
		s.compareRejects(j, nil, nil)
		s.compareReceipts(h, allWritten(len(lines)), int64(landed))
		s.matched(j, s.size)
	}
}

func allWritten(records int) []pass {
	return []pass{{outcomes: slices.Repeat([]outcome{{written: 1}}, records)}}
}
