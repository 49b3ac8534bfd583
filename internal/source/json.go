package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// wholeDocument is the --record that makes each top-level object a record.
	wholeDocument = "."
	// wrapperDepth is how many objects deep an array of records is looked for.
	wrapperDepth = 8
)

// startJSON reads JSON Lines and JSON documents alike, since files of either kind are found under
// the other's extension.
func (r *reader) startJSON(ctx context.Context, in *buffer, o *options, slow bool) error {
	in, text := decode(in, o.charset)
	r.layout.Paths = o.Paths
	size := sniffBytes
	if r.layout.Format == JSONL {
		size = len(in.data()) + 1
	}
	head, err := peek(ctx, in, slow, size)
	if err != nil {
		return err
	}
	if o.Record == "" && isJSONLines(head.data(), r.layout.Format) {
		r.layout.Format, r.layout.Summary = JSONL, string(JSONL)
		r.in, r.split, r.check = in, lineSplitter{skipBlank: true}, text.check
		return r.nameFields(ctx)
	}
	w := jsonWalker{path: strings.TrimPrefix(o.Record, "$."), text: text, guessed: o.Record == ""}
	if w.guessed {
		if w.path, err = findArray(jsonScanner{head}); err != nil {
			return err
		}
	}
	r.layout.Format, r.layout.Summary = JSON, string(JSON)
	if w.path != wholeDocument {
		r.layout.Summary = fmt.Sprintf("json, records in %q", w.path)
		if w.guessed {
			r.hint(fmt.Sprintf("the records are taken from the array %q; --record names another, and --record . takes the whole object", w.path))
		}
	}
	w.jsonScanner = jsonScanner{&cursor{buffer: in, line: 1}}
	r.startDocument(in, slow, w.walk)
	return r.nameFields(ctx)
}

// isJSONLines judges by the first two lines that are not blank, and leans to the stated format.
func isJSONLines(head []byte, stated Format) bool {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte{'\n'})
	first, rest = bytes.TrimSpace(first), bytes.TrimSpace(rest)
	if stated == JSONL {
		return string(first) != "{" && string(first) != "[" && !bytes.HasPrefix(first, []byte("[{")) &&
			!bytes.Contains(first, []byte("}\r{"))
	}
	if !bytes.HasPrefix(first, []byte("{")) || !bytes.HasPrefix(rest, []byte("{")) {
		return false
	}
	value, err := jsonScanner{&cursor{buffer: &buffer{buf: first, err: errPeeked}}}.value()
	return err == nil && len(value) == len(first)
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// findArray returns the path of the one array of objects that a document wraps, or wholeDocument.
// Faults in the document are left for the real walk, which reports them in their turn.
func findArray(s jsonScanner) (string, error) {
	if c, _, _ := s.next(); c != '{' {
		return wholeDocument, nil
	}
	var arrays, empty []string
	others := 0
	var visit func(path string, depth int) error
	visit = func(path string, depth int) error {
		switch c := s.data()[0]; {
		case c == '{' && depth < wrapperDepth:
			return s.members(func(name string) error { return visit(joinPath(path, name), depth+1) })
		case c == '[' && s.holds('{'):
			arrays = append(arrays, path)
		case c == '[' && s.holds(']'):
			empty = append(empty, path)
		default:
			others++
		}
		return s.skip(depth)
	}
	err := visit("", 0)
	if _, followed, _ := s.next(); err == nil && followed {
		return wholeDocument, nil
	}
	switch {
	case len(arrays) == 1:
		return arrays[0], nil
	case len(arrays) == 0 && len(empty) == 1 && others == 0:
		return empty[0], nil
	case len(arrays)+len(empty) > 0:
		return "", unclearArray(slices.Concat(arrays, empty))
	case errors.Is(err, errPeeked) && others > 0:
		return "", errors.New("found no array of records near the start of the JSON object; name it with --record, or give --record . to take the whole object")
	}
	return wholeDocument, nil
}

func unclearArray(paths []string) error {
	return fmt.Errorf("it is not clear what the records are; name their array with --record (%s), or give --record . to take the whole object as one", listOf(paths))
}

// holds reports whether the first thing in the array at the cursor starts with c.
func (s jsonScanner) holds(c byte) bool {
	for {
		if rest := bytes.TrimLeft(s.data()[1:], " \t\r\n"); len(rest) > 0 {
			return rest[0] == c
		}
		if ok, _ := s.grow(); !ok {
			return false
		}
	}
}

// jsonWalker frames the records of a series of JSON documents.
type jsonWalker struct {
	jsonScanner
	path    string // of the records' array: in full, or the end of it
	guessed bool
	text    textCheck
	out     *framer
	found   bool
	arrays  choices // the others that were met
}

func (w *jsonWalker) walk(out *framer) error {
	w.out = out
	for documents := 0; ; documents++ {
		c, ok, err := w.next()
		switch {
		case err != nil:
			return err
		case !ok && documents > 0 && !w.found:
			return fmt.Errorf("there is no %q in the JSON; check --record (arrays: %s)", w.path, listOf(w.arrays))
		case !ok:
			return nil
		case c != '{' && c != '[':
			err = w.unexpected(c, "an object or an array")
		case w.path == wholeDocument:
			err = w.records()
		default:
			err = w.descend("", 0)
		}
		if err != nil {
			return err
		}
	}
}

func (w *jsonWalker) descend(path string, depth int) error {
	switch c := w.data()[0]; {
	case (c == '[' || c == '{') && (path == w.path || !w.guessed && strings.HasSuffix(path, "."+w.path)):
		return w.records()
	case c == '{' && depth < wrapperDepth:
		return w.members(func(name string) error { return w.descend(joinPath(path, name), depth+1) })
	case c == '[' && w.guessed && w.holds('{'):
		return unclearArray([]string{w.path, path})
	case c == '[' && depth < wrapperDepth && (path == "" || strings.HasPrefix(w.path, path+".")):
		return w.each(']', func() error { return w.descend(path, depth+1) })
	case c == '[':
		w.arrays.add(path)
	}
	return w.skip(depth)
}

// records frames each element of the array at the cursor, or the object there.
func (w *jsonWalker) records() error {
	w.found = true
	if w.data()[0] == '[' {
		return w.each(']', w.record)
	}
	return w.record()
}

func (w *jsonWalker) record() error {
	value, err := w.value()
	if err != nil {
		return err
	}
	if err := w.text.check(value, w.line); err != nil {
		return err
	}
	err = w.out.write(w.line, value)
	w.advance(len(value))
	return err
}
