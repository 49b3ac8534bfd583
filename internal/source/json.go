package source

import (
	"bytes"
	"context"
	"fmt"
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
	records := namedArray(o.Record)
	if o.Record == "" {
		if records, err = findArray(jsonScanner{head}, o.evidence); err != nil {
			return err
		}
	}
	r.layout.Format, r.layout.Summary = JSON, string(JSON)
	if records.path != wholeDocument {
		r.layout.Summary = fmt.Sprintf("json, records in %q", records.path)
	}
	if records.guessed {
		r.layout.Part = records.path
		r.hint(fmt.Sprintf("the records are taken from the array %q; "+
			"--record names another, and --record . takes the whole object", records.path))
	}
	w := newJSONWalker(jsonScanner{&cursor{buffer: in, line: 1}}, records, text)
	r.startDocument(in, slow, func(out *framer) error {
		err := w.walk(out)
		r.noted = w.notes(r.name)
		return err
	})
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
