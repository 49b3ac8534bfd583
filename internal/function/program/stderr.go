package program

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/phrase"
)

const (
	// maxStderrLine is how much of a line is logged; the rest is dropped.
	maxStderrLine = 2000
	// stderrLinesPerSecond keeps a program that logs each record from drowning the log.
	stderrLinesPerSecond = 200
	// tailLines holds a stack trace. A reject or an error quotes only a little of it.
	tailLines   = 40
	quotedLines = 3
	maxTailLine = 200
)

// stderrLog takes a program's standard error to the log, and remembers how it ended.
type stderrLog struct {
	log zerolog.Logger

	mu              sync.Mutex
	line            []byte
	tail            []string
	second          time.Time // when the current second's count began
	logged, dropped int
}

func (s *stderrLog) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for part := range bytes.Lines(p) {
		s.line = append(s.line, part[:min(len(part), maxStderrLine+1-len(s.line))]...)
		if part[len(part)-1] == '\n' {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *stderrLog) endLine() {
	line := printable([]byte(phrase.Clip(s.line, maxStderrLine)))
	if s.line = s.line[:0]; line == "" {
		return
	}
	s.tail = append(s.tail[max(0, len(s.tail)-tailLines+1):], line)
	if now := time.Now(); now.Sub(s.second) >= time.Second {
		s.reportDropped()
		s.second, s.logged = now, 0
	}
	if s.logged++; s.logged > stderrLinesPerSecond {
		s.dropped++
		return
	}
	s.log.Info().Str("detail", line).Msg("program")
}

func (s *stderrLog) reportDropped() {
	if s.dropped > 0 {
		s.log.Warn().Int("lines", s.dropped).Msg("more of the program's standard error was left out")
		s.dropped = 0
	}
}

// flush logs what a process that has ended left unfinished.
func (s *stderrLog) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	s.reportDropped()
}

// takeTail returns the last lines since the previous call.
func (s *stderrLog) takeTail() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	tail := s.tail
	s.tail = nil
	return tail
}

// printable returns a line that is safe to show on a terminal and to store as text.
func printable(line []byte) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}, string(line)))
}

var namesError = regexp.MustCompile(`(?i)(error|exception)\w*:`)

// withOutput appends a program's last words to a sentence about it. Some languages name the error
// above the stack trace, so those are the lines from the last that names one, if any does.
func withOutput(sentence string, lines []string) string {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	from := max(0, len(lines)-quotedLines)
	for i, line := range lines[:from] {
		if namesError.MatchString(line) && !slices.ContainsFunc(lines[i+1:], namesError.MatchString) {
			from = i
		}
	}
	separator := ": "
	for _, line := range lines[from:min(len(lines), from+quotedLines)] {
		sentence += separator + phrase.Clip(line, maxTailLine)
		separator = " | "
	}
	return sentence
}
