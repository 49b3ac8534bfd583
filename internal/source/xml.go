package source

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
)

// maxXMLDepth bounds the nesting of elements, and with it recursion. MySQL takes JSON this deep.
const maxXMLDepth = 100

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)["']`)

func (r *reader) startXML(ctx context.Context, in *buffer, o *options, slow bool) error {
	set, err := xmlCharset(in, o.charset)
	if err != nil {
		return err
	}
	in, text := decode(in, set)
	var records xmlRecords
	if o.Record == "" {
		head, err := peek(ctx, in, slow, sniffBytes)
		if err != nil {
			return err
		}
		if records, err = findRecords(xmlScanner{cursor: head}, o.evidence); err != nil {
			return err
		}
		r.layout.Part = records.label()
	} else {
		records = namedRecords(o.Record)
	}
	r.layout.Paths, r.layout.Summary = o.Paths, "xml, records in "+records.label()
	if records.path == "" {
		r.layout.Part, r.layout.Summary = o.evidence.Part, "xml, empty"
	}
	w := &xmlWalker{xmlRecords: records, text: text, around: newXMLOutline()}
	w.cursor = &cursor{buffer: in, line: 1}
	r.startDocument(in, slow, func(out *framer) error {
		err := w.walk(out)
		r.noted = w.notes(r.name)
		return err
	})

	first, err := r.measure(ctx, sampleLimit)
	if err != nil {
		return err
	}
	parser := newXMLParser(r.layout)
	if _, err := parser.Parse(r.in.data()[:first.size], 0); err != nil {
		return err
	}
	for _, s := range parser.tree.repeated {
		// One record that has its <name> twice must not turn the name of every other into an array.
		if s.repeats > 1 || !s.fillsScalar(o.evidence) {
			r.layout.Lists = append(r.layout.Lists, s.path)
		}
	}
	return r.nameFields(ctx)
}

// fillsScalar reports whether an element, or one inside it, fills a column for a single value, and
// nothing takes the element as a whole.
func (s *step) fillsScalar(evidence Evidence) bool {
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

// AddLists makes arrays of more XML elements, as if the first records had repeated them.
func (l *Layout) AddLists(paths []string) {
	l.Lists = slices.Concat(l.Lists, paths)
	l.Fields = slices.DeleteFunc(slices.Clone(l.Fields), func(field string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(field, path+".") })
	})
}

// xmlCharset returns the encoding that --encoding names, or else the document's declaration.
func xmlCharset(in *buffer, stated charset) (charset, error) {
	const longestDeclaration = 256
	for len(in.data()) < longestDeclaration && bytes.IndexByte(in.data(), '>') < 0 && in.more() {
	}
	match := declaredEncoding.FindSubmatch(in.data()[:min(len(in.data()), longestDeclaration)])
	// A declaration that reads as ASCII is not in UTF-16, whatever it says. .NET writes such files.
	if stated.name != "" || match == nil || bytes.HasPrefix(bytes.ToLower(match[1]), []byte("utf-16")) {
		return stated, nil
	}
	declared, ok := findCharset(string(match[1]))
	if !ok {
		return declared, errorAt(1, "the declared encoding %q is not known; name it another way with --encoding",
			match[1])
	}
	return declared, nil
}
