package source

import (
	"bytes"
	"cmp"

	"github.com/towline/towline/internal/source/markup"
)

// xmlScanner walks through a document's tags and knows where it is.
type xmlScanner struct {
	*cursor
	place []byte // the open elements without their prefixes, each after a slash
	depth int
	last  markup.Token

	declared bool // it has had a declaration or a comment
	begun    bool // it has had an element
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
		doubling := func() bool { return had > readSize && len(s.data())-offset < 2*had && len(s.data()) <= MaxRecord }
		for grown := false; !grown || doubling(); grown = true {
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
	return errorAt(s.line, "the XML is cut short, or an element that starts here is never closed; "+
		"get the whole file and run again")
}

// next returns the token at the cursor without using it up, after entering the element that it
// starts. It returns false at the document's end.
func (s *xmlScanner) next() (*markup.Token, bool, error) {
	token, err := s.token(0)
	switch token.Kind {
	case markup.Short:
		if err == nil && (s.depth > 0 || len(s.data()) > 0 || s.declared && !s.begun) {
			err = s.cutShort()
		}
		return token, false, err
	case markup.Invalid:
		return token, false, errorAt(s.line, "this is not XML: a < starts no tag")
	case markup.CDATA, markup.Other:
		if err := markup.CheckEnd(s.data()[:token.Size], s.innermost()); err != nil {
			return token, false, errorAt(s.line, "this is not XML: %v", err)
		}
		s.declared = true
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
		s.begun = true
	case markup.End:
		if open := s.innermost(); !bytes.Equal(open, markup.Local(token.Name)) {
			return token, false, errorAt(s.line, "this is not XML: </%s> does not close the open element <%s>",
				token.Name, open)
		}
	}
	return token, true, nil
}

// innermost returns the name of the element that the cursor is in.
func (s *xmlScanner) innermost() []byte { return s.place[bytes.LastIndexByte(s.place, '/')+1:] }

// pass uses up a token that next returned, and leaves the element that it ends.
func (s *xmlScanner) pass(token *markup.Token) {
	if token.Kind == markup.End || token.Kind == markup.Empty {
		s.place, s.depth = s.place[:bytes.LastIndexByte(s.place, '/')], s.depth-1
	}
	s.advance(token.Size)
}

// element returns the size of the element whose start tag is at the cursor. It heeds only tags of
// that name, so that a fault inside costs no other record. nests says that it holds one.
func (s *xmlScanner) element(start *markup.Token) (size int, nests bool, err error) {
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
			return 0, false, cmp.Or(err, s.cutShort())
		case !bytes.Equal(token.Name, s.data()[1:1+length]):
		case token.Kind == markup.Start:
			depth++
			nests = true
		case token.Kind == markup.Empty:
			nests = true
		case token.Kind == markup.End:
			depth--
		}
		at += token.Size
	}
	return at, nests, nil
}
