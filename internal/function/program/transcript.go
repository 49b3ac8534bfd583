package program

import (
	"bytes"
	"slices"
)

const (
	// maxOutput bounds the answers to one stretch, which are all held until they are checked.
	maxOutput = 256 << 20
	// readSize is the room for one read: a full pipe.
	readSize = 64 << 10
)

// transcript is what the program has printed for one stretch.
type transcript struct {
	data  []byte
	lines []extent // those that are not blank
	next  int      // where the unfinished line starts
}

type extent struct{ start, end int }

func (t *transcript) reset() { t.data, t.lines, t.next = t.data[:0], t.lines[:0], 0 }

func (t *transcript) line(i int) []byte { return t.data[t.lines[i].start:t.lines[i].end] }

// room returns where the next read goes.
func (t *transcript) room() []byte {
	t.data = slices.Grow(t.data, readSize/16)
	return t.data[len(t.data):min(cap(t.data), len(t.data)+readSize)]
}

// took accounts for n bytes read into room.
func (t *transcript) took(n int) {
	at := len(t.data)
	t.data = t.data[:at+n]
	for {
		i := bytes.IndexByte(t.data[at:], '\n')
		if i < 0 {
			return
		}
		t.endLine(at + i)
		at += i + 1
		t.next = at
	}
}

// unfinished reports whether a line has begun.
func (t *transcript) unfinished() bool { return len(bytes.TrimSpace(t.data[t.next:])) > 0 }

// finish takes the last line as whole, though it has no line end.
func (t *transcript) finish() {
	t.endLine(len(t.data))
	t.next = len(t.data)
}

func (t *transcript) endLine(end int) {
	line := bytes.TrimPrefix(withoutColours(t.data[t.next:end]), []byte("\ufeff"))
	if line = bytes.TrimSpace(line); len(line) > 0 {
		start := cap(t.data) - cap(line)
		t.lines = append(t.lines, extent{start, start + len(line)})
	}
}

// withoutColours removes, in place, the colours that jq and others print on a terminal. JSON
// cannot hold their escape character, so no answer changes.
func withoutColours(line []byte) []byte {
	const escape = 0x1b
	if bytes.IndexByte(line, escape) < 0 {
		return line
	}
	out := line[:0]
	for i := 0; i < len(line); i++ {
		if line[i] == escape && i+1 < len(line) && line[i+1] == '[' {
			end := i + 2
			for end < len(line) && (line[end] == ';' || line[end] >= '0' && line[end] <= '9') {
				end++
			}
			if end < len(line) && line[end] == 'm' {
				i = end
				continue
			}
		}
		out = append(out, line[i])
	}
	return out
}
