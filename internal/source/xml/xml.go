// Package xml reads XML: one repeated element is the record, and what it holds are its fields. It may import
// job, record, source, cutter, document and xmltoken.
//
// It does not use encoding/xml, whose bare tokens take about three times as long as cutting and parsing take
// here, and six times as long as the streamer's share (BenchmarkFormats and BenchmarkLibraries, in formats).
// The library also stops at the first fault, where here a malformed record is only a reject.
package xml

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
)

// maxDepth bounds the nesting of elements, and with it recursion. MySQL takes JSON this deep.
const maxDepth = 100

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)["']`)

// Format is --format xml.
type Format struct{}

func (Format) Traits() source.Traits {
	return source.Traits{
		Name: "xml", Label: "XML", Extensions: []string{".xml"}, Flags: []string{"--record"},
		OwnFields: true, Repeats: true,
	}
}

func (Format) CheckFlags(job.Reading) error { return nil }

func (Format) Open(ctx context.Context, file *source.File) (source.FileReader, error) {
	return cutter.Open(ctx, file, start)
}

func (Format) NewParser(layout source.Layout) (source.Parser, error) { return newParser(layout), nil }

func start(ctx context.Context, r *cutter.Reader) error {
	flags, evidence := r.File.Flags, r.File.Evidence
	encoding, err := encodingOf(r.Buffer, flags.Encoding)
	if err != nil {
		return err
	}
	text := r.Decode(encoding)
	var records recordPath
	if flags.Record == "" {
		head, err := document.Peek(ctx, r, document.SniffBytes)
		if err != nil {
			return err
		}
		if records, err = findRecords(scanner{Cursor: head}, evidence); err != nil {
			return err
		}
		r.Found.Part = records.label()
	} else {
		records = namedRecords(flags.Record)
	}
	r.Found.Format, r.Found.Paths, r.Found.Summary = "xml", flags.Paths, "xml, records in "+records.label()
	r.Found.Export = records.export()
	if records.path == "" {
		r.Found.Part, r.Found.Summary = evidence.Part, "xml, empty"
	}
	w := &walker{recordPath: records, text: text, around: newOutliner()}
	w.Cursor = document.NewCursor(r.Buffer)
	r.OnEnd = func(last *source.Cut) { last.Notes = w.notes(r.File.ID.Name) }
	r.StartDocument(w.walk)
	if err := findLists(ctx, r); err != nil {
		return err
	}
	return document.NameFields(ctx, r, newParser(r.Found))
}

// findLists puts the elements that repeat in the first records in the layout.
func findLists(ctx context.Context, r *cutter.Reader) error {
	first, err := r.Measure(ctx, source.SampleLimit)
	if err != nil {
		return err
	}
	parser := newParser(r.Found)
	if _, err := parser.Parse(r.Buffer.Data()[:first.Size], 0); err != nil {
		return err
	}
	for _, s := range parser.tree.repeated {
		// One record that has its <name> twice must not turn the name of every other into an array.
		if s.repeats > 1 || !s.fillsScalar(r.File.Evidence) {
			r.Found.Lists = append(r.Found.Lists, s.path)
		}
	}
	return nil
}

// fillsScalar reports whether an element, or one inside it, fills a column for a single value, and
// nothing takes the element as a whole.
func (s *knownName) fillsScalar(evidence source.Evidence) bool {
	means := func(name string) bool {
		return record.Fold(name) == record.Fold(s.path) || record.Fold(name) == record.Fold(s.local)
	}
	if slices.ContainsFunc(evidence.Names, means) {
		return slices.ContainsFunc(evidence.Scalars, means)
	}
	for name, child := range s.below {
		if name == child.name && child.fillsScalar(evidence) {
			return true
		}
	}
	return false
}

// encodingOf returns the encoding that --encoding names, or else the document's declaration.
func encodingOf(in *source.Buffer, stated string) (string, error) {
	const longestDeclaration = 256
	for len(in.Data()) < longestDeclaration && bytes.IndexByte(in.Data(), '>') < 0 && in.More() {
	}
	match := declaredEncoding.FindSubmatch(in.Data()[:min(len(in.Data()), longestDeclaration)])
	// A declaration that reads as ASCII is not in UTF-16, whatever it says. .NET writes such files.
	if stated != "" || match == nil || bytes.HasPrefix(bytes.ToLower(match[1]), []byte("utf-16")) {
		return stated, nil
	}
	declared := string(match[1])
	if cutter.CheckEncoding(declared) != nil {
		return declared, source.ErrorAt(1, "the declared encoding %q is not known; name it another way with --encoding",
			match[1])
	}
	return declared, nil
}
