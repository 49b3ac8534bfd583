package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/source/markup"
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
	w := xmlWalker{text: text, guessed: o.Record == ""}
	if w.guessed {
		head, err := peek(ctx, in, slow, sniffBytes)
		if err != nil {
			return err
		}
		if w.path, w.standard, err = findRecords(xmlScanner{cursor: head}); err != nil {
			return err
		}
		w.guessed = w.standard == nil
	} else {
		for step := range strings.SplitSeq(strings.Trim(o.Record, "<>/"), "/") {
			w.path += "/" + string(markup.Local([]byte(step)))
		}
	}
	r.layout.Paths, r.layout.Summary = o.Paths, "xml, records in "+strings.TrimPrefix(w.path, "/")
	if w.path == "" {
		r.layout.Summary = "xml, empty"
	}
	w.cursor = &cursor{buffer: in, line: 1}
	r.startDocument(in, slow, w.walk)

	first, err := r.measure(ctx, sampleLimit)
	if err != nil {
		return err
	}
	parser := newXMLParser(r.layout)
	if _, err := parser.Parse(r.in.data()[:first.size], 0); err != nil {
		return err
	}
	r.layout.Lists = parser.tree.repeated
	return r.nameFields(ctx)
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
		return declared, errorAt(1, "the declared encoding %q is not known; name it another way with --encoding", match[1])
	}
	return declared, nil
}

// xmlScanner walks through a document's tags and knows where it is.
type xmlScanner struct {
	*cursor
	place []byte // the open elements without their prefixes, each after a slash
	depth int
	last  markup.Token
}

// token returns the token that is offset bytes past the cursor. It is Short at the document's end,
// and holds until the next call.
func (s *xmlScanner) token(offset int) (*markup.Token, error) {
	for token := &s.last; ; {
		token.Read(s.data()[offset:])
		if token.Kind != markup.Short {
			return token, nil
		}
		// Doubling what is at hand keeps a long comment from being scanned over and over.
		had := len(s.data()) - offset
		for grown := false; !grown || had > readSize && len(s.data())-offset < 2*had && len(s.data()) <= MaxRecord; grown = true {
			ok, err := s.grow()
			if !ok && !grown {
				return token, err
			}
			if !ok {
				break
			}
		}
	}
}

func (s *xmlScanner) cutShort() error {
	return errorAt(s.line, "the XML is cut short, or an element that starts here is never closed; get the whole file and run again")
}

// next returns the token at the cursor without using it up, after entering the element that it
// starts. It returns false at the document's end.
func (s *xmlScanner) next() (*markup.Token, bool, error) {
	token, err := s.token(0)
	switch token.Kind {
	case markup.Short:
		if err == nil && (s.depth > 0 || len(s.data()) > 0) {
			err = s.cutShort()
		}
		return token, false, err
	case markup.Invalid:
		return token, false, errorAt(s.line, "this is not XML: a < starts no tag")
	case markup.Text:
		if s.depth > 0 {
			break
		}
		if stray := bytes.Trim(token.Body, " \t\r\n]>\x1a\ufeff"); len(stray) > 0 && stray[0] != '%' {
			s.advance(bytes.Index(token.Body, stray))
			return token, false, errorAt(s.line, "this is not XML: there is text outside of any element")
		}
	case markup.Start, markup.Empty:
		if s.depth++; s.depth > maxXMLDepth {
			return token, false, errorAt(s.line, "%v", errTooDeep)
		}
		s.place = append(append(s.place, '/'), markup.Local(token.Name)...)
	case markup.End:
		if open := s.place[bytes.LastIndexByte(s.place, '/')+1:]; !bytes.Equal(open, markup.Local(token.Name)) {
			return token, false, errorAt(s.line, "this is not XML: </%s> does not close the open element <%s>", token.Name, open)
		}
	}
	return token, true, nil
}

// pass uses up a token that next returned, and leaves the element that it ends.
func (s *xmlScanner) pass(token *markup.Token) {
	if token.Kind == markup.End || token.Kind == markup.Empty {
		s.place, s.depth = s.place[:bytes.LastIndexByte(s.place, '/')], s.depth-1
	}
	s.advance(token.Size)
}

// element returns the size of the element whose start tag is at the cursor. It heeds only tags of
// that name, so that a fault inside costs no other record.
func (s *xmlScanner) element(start *markup.Token) (int, error) {
	at, length, open := start.Size, len(start.Name), start.Kind == markup.Start
	for depth := 1; depth > 0 && open; {
		data := s.data()
		name := data[1 : 1+length]
		for ; at+2 < len(data); at++ {
			if data[at] != '<' {
				if at = indexNear(data, at, '<'); at+2 >= len(data) {
					break
				}
			}
			if c := data[at+1]; c == name[0] || c == '/' && data[at+2] == name[0] || c == '!' || c == '?' {
				break
			}
		}
		token, err := s.token(at)
		switch {
		case token.Kind == markup.Short:
			return 0, cmp.Or(err, s.cutShort())
		case !bytes.Equal(token.Name, s.data()[1:1+length]):
		case token.Kind == markup.Start:
			depth++
		case token.Kind == markup.End:
			depth--
		}
		at += token.Size
	}
	return at, nil
}

// xmlWalker frames the records of an XML document.
type xmlWalker struct {
	xmlScanner
	path    string // of the records' element: in full if it was guessed, else the end of it
	guessed bool
	// standard matches the places of the records, in a format that defines them.
	standard *regexp.Regexp
	text     textCheck
}

func (w *xmlWalker) atRecord() bool {
	if w.standard != nil {
		return w.standard.Match(w.place)
	}
	if w.guessed {
		return string(w.place) == w.path
	}
	return len(w.place) >= len(w.path) && bytes.EqualFold(w.place[len(w.place)-len(w.path):], []byte(w.path))
}

func (w *xmlWalker) walk(out *framer) error {
	// A guess is made from the document's start. What follows may prove it wrong.
	const tolerated = 64 << 10
	var inside, outside int
	var others choices
	for {
		token, ok, err := w.next()
		switch {
		case err != nil:
			return err
		case !ok && inside == 0 && len(others) > 0:
			return fmt.Errorf("there is no <%s> in the XML; check --record (elements: %s)", strings.TrimPrefix(w.path, "/"), listOf(others))
		case !ok:
			return nil
		case token.Kind != markup.Start && token.Kind != markup.Empty:
		case w.atRecord():
			size, err := w.element(token)
			if err != nil {
				return err
			}
			element := w.data()[:size]
			if err := w.text.check(element, w.line); err != nil {
				return err
			}
			if err := out.write(w.line, element); err != nil {
				return err
			}
			token.Kind, token.Size, inside = markup.Empty, size, inside+size
		case w.depth > 1:
			if inside == 0 && !w.guessed && w.standard == nil {
				others.add(string(markup.Local(token.Name)))
			}
			if outside += token.Size; w.guessed && inside > 0 && outside > tolerated+inside/16 {
				return errorAt(w.line, "much of the XML lies outside of %s, which looked like its records; name their element with --record", w.path)
			}
		}
		w.pass(token)
	}
}
