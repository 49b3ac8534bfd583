// Package json reads JSON documents and JSON Lines. The streamer only finds where records end, and workers
// decode them with jsontext. It may import job, record, source, cutter and document.
package json

import (
	"bytes"
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
)

// The names of the two formats.
const (
	documentName = "json"
	linesName    = "jsonl"
)

// Format is --format json or, with Lines, --format jsonl. Each also reads the other, since files of either
// kind are found under the other's extension.
type Format struct{ Lines bool }

func (f Format) Traits() source.Traits {
	t := source.Traits{
		Name: documentName, Label: "JSON", Extensions: []string{".json"}, Flags: []string{"--record"}, OwnFields: true,
	}
	if f.Lines {
		t.Name, t.Extensions = linesName, []string{".jsonl", ".ndjson"}
	}
	return t
}

func (Format) CheckFlags(job.Reading) error { return nil }

func (f Format) Open(ctx context.Context, file *source.File) (source.FileReader, error) {
	return cutter.Open(ctx, file, f.start)
}

func (Format) NewParser(layout source.Layout) (source.Parser, error) { return newParser(layout), nil }

// NewLineParser returns a parser for objects that come one to a line from somewhere else than a source,
// as a program's answers and live updates do. Only the layout's Paths and Spellings count.
func NewLineParser(layout source.Layout) source.Parser {
	layout.Format = linesName
	return newParser(layout)
}

func (f Format) start(ctx context.Context, r *cutter.Reader) error {
	flags := r.File.Flags
	text := r.Decode(flags.Encoding)
	size := document.SniffBytes
	if f.Lines {
		size = len(r.Buffer.Data()) + 1
	}
	head, err := document.Peek(ctx, r, size)
	if err != nil {
		return err
	}
	if flags.Record == "" && isJSONLines(head.Data(), f.Lines) {
		r.Found = source.Layout{Format: linesName, Summary: linesName, Paths: flags.Paths}
		r.Found.Export.Extension = ".jsonl"
		r.Splitter, r.CheckText = cutter.LineSplitter{SkipBlank: true}, text.Check
		return document.NameFields(ctx, r, newParser(r.Found))
	}
	records := namedArray(flags.Record)
	if flags.Record == "" {
		if records, err = findArray(scanner{head}, r.File.Evidence); err != nil {
			return err
		}
	}
	r.Found = source.Layout{Format: documentName, Summary: documentName, Paths: flags.Paths, Export: records.export()}
	if records.path != wholeDocument {
		r.Found.Summary = fmt.Sprintf("json, records in %q", records.path)
	}
	if records.guessed {
		r.Found.Part = records.path
		r.Warn(fmt.Sprintf("the records are taken from the array %q; "+
			"--record names another, and --record . takes the whole object", records.path))
	}
	w := newWalker(scanner{document.NewCursor(r.Buffer)}, records, text)
	r.OnEnd = func(last *source.Cut) { last.Notes = w.notes(r.File.ID.Name) }
	r.StartDocument(w.walk)
	return document.NameFields(ctx, r, newParser(r.Found))
}

// isJSONLines judges by the first two lines that are not blank, and leans to the stated format.
func isJSONLines(head []byte, statedLines bool) bool {
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte{'\n'})
	first, rest = bytes.TrimSpace(first), bytes.TrimSpace(rest)
	if statedLines {
		return string(first) != "{" && string(first) != "[" && !bytes.HasPrefix(first, []byte("[{")) &&
			!bytes.Contains(first, []byte("}\r{"))
	}
	if !bytes.HasPrefix(first, []byte("{")) || !bytes.HasPrefix(rest, []byte("{")) {
		return false
	}
	value, err := scanner{document.NewCursor(source.BufferOf(first, document.ErrPeeked))}.value()
	return err == nil && len(value) == len(first)
}
