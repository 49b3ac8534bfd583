package xml

import (
	"bytes"
	"cmp"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/xmltoken"
)

// scanner walks through a document's tags and knows where it is.
type scanner struct {
	*document.Cursor
	place []byte // the open elements without their prefixes, each after a slash
	depth int
	last  xmltoken.Token

	declared bool // it has had a declaration or a comment
	begun    bool // it has had an element
}

// token returns the token that is offset bytes past the cursor. It is Short at the document's end,
// and holds until the next call.
func (s *scanner) token(offset int) (*xmltoken.Token, error) {
	for token := &s.last; ; {
		token.Read(s.Data()[offset:])
		if token.Kind != xmltoken.Short {
			return token, nil
		}
		// Doubling what is at hand keeps a long comment from being scanned over and over.
		had := len(s.Data()) - offset
		doubling := func() bool {
			return had > source.ReadSize && len(s.Data())-offset < 2*had && len(s.Data()) <= source.MaxRecord
		}
		for grown := false; !grown || doubling(); grown = true {
			ok, err := s.Grow()
			if !ok && !grown {
				return token, err
			}
			if !ok {
				break
			}
		}
	}
}

func (s *scanner) cutShort() error {
	return source.ErrorAt(s.Line, "the XML is cut short, or an element that starts here is never closed; "+
		"get the whole file and run again")
}

// next returns the token at the cursor without using it up, after entering the element that it
// starts. It returns false at the document's end.
func (s *scanner) next() (*xmltoken.Token, bool, error) {
	token, err := s.token(0)
	switch token.Kind {
	case xmltoken.Short:
		if err == nil && (s.depth > 0 || len(s.Data()) > 0 || s.declared && !s.begun) {
			err = s.cutShort()
		}
		return token, false, err
	case xmltoken.Invalid:
		return token, false, source.ErrorAt(s.Line, "this is not XML: a < starts no tag")
	case xmltoken.CDATA, xmltoken.Other:
		if err := xmltoken.CheckEnd(s.Data()[:token.Size], s.innermost()); err != nil {
			return token, false, source.ErrorAt(s.Line, "this is not XML: %v", err)
		}
		s.declared = true
	case xmltoken.Text:
		if s.depth > 0 {
			break
		}
		if stray := bytes.Trim(token.Body, " \t\r\n]>\x1a\ufeff"); len(stray) > 0 && stray[0] != '%' {
			s.Advance(bytes.Index(token.Body, stray))
			return token, false, source.ErrorAt(s.Line, "this is not XML: there is text outside of any element")
		}
	case xmltoken.Start, xmltoken.Empty:
		if s.depth++; s.depth > maxDepth {
			return token, false, source.ErrorAt(s.Line, "%v", errTooDeep)
		}
		s.place = append(append(s.place, '/'), xmltoken.Local(token.Name)...)
		s.begun = true
	case xmltoken.End:
		if open := s.innermost(); !bytes.Equal(open, xmltoken.Local(token.Name)) {
			return token, false, source.ErrorAt(s.Line, "this is not XML: </%s> does not close the open element <%s>",
				token.Name, open)
		}
	}
	return token, true, nil
}

// innermost returns the name of the element that the cursor is in.
func (s *scanner) innermost() []byte { return s.place[bytes.LastIndexByte(s.place, '/')+1:] }

// pass uses up a token that next returned, and leaves the element that it ends.
func (s *scanner) pass(token *xmltoken.Token) {
	if token.Kind == xmltoken.End || token.Kind == xmltoken.Empty {
		s.place, s.depth = s.place[:bytes.LastIndexByte(s.place, '/')], s.depth-1
	}
	s.Advance(token.Size)
}

// element returns the size of the element whose start tag is at the cursor. It heeds only tags of
// that name, so that a fault inside costs no other record. nests says that it holds one.
func (s *scanner) element(start *xmltoken.Token) (size int, nests bool, err error) {
	at, length, open := start.Size, len(start.Name), start.Kind == xmltoken.Start
	for depth := 1; depth > 0 && open; {
		data := s.Data()
		name := data[1 : 1+length]
		for ; at+2 < len(data); at++ {
			if data[at] != '<' {
				if at = cutter.IndexNear(data, at, '<'); at+2 >= len(data) {
					break
				}
			}
			if c := data[at+1]; c == name[0] || c == '/' && data[at+2] == name[0] || c == '!' || c == '?' {
				break
			}
		}
		token, err := s.token(at)
		switch {
		case token.Kind == xmltoken.Short:
			return 0, false, cmp.Or(err, s.cutShort())
		case !bytes.Equal(token.Name, s.Data()[1:1+length]):
		case token.Kind == xmltoken.Start:
			depth++
			nests = true
		case token.Kind == xmltoken.Empty:
			nests = true
		case token.Kind == xmltoken.End:
			depth--
		}
		at += token.Size
	}
	return at, nests, nil
}
