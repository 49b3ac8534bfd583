package xml

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/xmltoken"
)

// knownName is a name under one parent, remembered from record to record.
type knownName struct {
	name    string // as written, and after an @ for an attribute
	local   string // without @ and prefix
	path    string // the local names from the record down
	list    bool   // it is an array also where it stands alone
	repeats int    // how many records have had it twice in one element
	twiceIn int    // the last of those, by its root's serial
	below   map[string]*knownName
	first   *knownName // the child that came first last time
	then    *knownName // the sibling that came next last time
	twinned bool       // a sibling has had its local name

	parent int // the serial of the last element that had it as a child
	last   int // that child, as a node
}

// node is an element or an attribute. Other nodes are named by position, and 0 is none.
type node struct {
	*knownName
	serial   int
	text     []byte
	child    int  // the first
	sibling  int  // the next that has another name
	again    int  // the next that has the same name
	elements bool // it has children that are not attributes
	null     bool
	mixed    bool // it has text between its elements, and text is all of its markup
}

// tree parses one record at a time. nodes[0] is the record's element.
type tree struct {
	nodes    []node
	lists    []string
	repeated []*knownName // those that were seen to repeat
	root     *knownName
	names    int
	serial   int
	name     []byte
	rest     []byte  // what is left of the record
	texts    *[]byte // holds text that is not spelled as in the source
}

// maxNodes bounds the memory of one record's tree, at about 80 MB.
const maxNodes = 1 << 20

func (t *tree) checkSize() error {
	switch {
	case len(t.nodes) > maxNodes:
		return errTooManyNodes
	case t.names > 4*source.MaxFields:
		return errTooManyNames
	}
	return nil
}

// A record that is past these limits may be valid XML all the same.
var (
	errTooManyNodes = fmt.Errorf("the record has more than the limit of %d elements and attributes", maxNodes)
	errTooManyNames = errors.New(source.TooManyFields)
	errTooDeep      = fmt.Errorf("elements are nested deeper than the limit of %d", maxDepth)
)

// isReserved reports whether an attribute is about XML rather than about the record.
func isReserved(name []byte) bool {
	return name[0] == 'x' && (string(name) == "xmlns" || bytes.HasPrefix(name, []byte("xmlns:")) ||
		bytes.HasPrefix(name, []byte("xsi:")) || string(name) == "xml:space")
}

func (t *tree) parse(element []byte) error {
	var start xmltoken.Token
	start.Read(element)
	if start.Kind != xmltoken.Start && start.Kind != xmltoken.Empty {
		return cutter.ErrBadFrame
	}
	local := xmltoken.Local(start.Name)
	if t.root == nil || t.names > source.MaxFields || t.root.local != string(local) {
		t.root, t.names = &knownName{local: string(local)}, 0
	}
	t.serial++
	t.nodes, t.rest = append(t.nodes[:0], node{knownName: t.root, serial: t.serial}), element[start.Size:]
	return t.fill(0, &start, 1)
}

// nameOf finds a child's knownName. It first tries the one that came at this place in the last record.
func (t *tree) nameOf(parent, before *knownName, name []byte) *knownName {
	guess := &parent.first
	if before != nil {
		guess = &before.then
	}
	if *guess != nil && (*guess).name == string(name) {
		return *guess
	}
	if *guess = parent.below[string(name)]; *guess != nil {
		return *guess
	}
	s := &knownName{name: string(name), local: string(xmltoken.Local(bytes.TrimPrefix(name, []byte{'@'})))}
	s.path = document.JoinPath(parent.path, s.local)
	s.list = name[0] != '@' && slices.Contains(t.lists, s.path)
	if parent.below == nil {
		parent.below = map[string]*knownName{}
	}
	// No name has a space, so these entries are apart from the others.
	if twin := parent.below[" "+s.local]; twin != nil {
		s.twinned, twin.twinned = true, true
	}
	parent.below[" "+s.local], parent.below[s.name], *guess = s, s, s
	t.names++
	return s
}

// children is what adding to a node's children needs to remember.
type children struct {
	of     int
	before *knownName // of the last one
	tail   int        // the last that has a name of its own
}

func (t *tree) add(c *children, name []byte) int {
	at, parent := len(t.nodes), &t.nodes[c.of]
	s := t.nameOf(parent.knownName, c.before, name)
	switch {
	case s.parent == parent.serial:
		t.nodes[s.last].again = at
		t.noteRepeat(s)
	case c.tail == 0:
		parent.child, c.tail = at, at
	default:
		t.nodes[c.tail].sibling, c.tail = at, at
	}
	s.parent, s.last, c.before = parent.serial, at, s
	t.serial++
	t.nodes = append(t.nodes, node{}) // a literal would be built aside and copied
	t.nodes[at].knownName, t.nodes[at].serial = s, t.serial
	return at
}

func (t *tree) noteRepeat(s *knownName) {
	if s.repeats == 0 && len(t.repeated) < source.MaxFields {
		t.repeated = append(t.repeated, s)
	}
	if record := t.nodes[0].serial; s.twiceIn != record {
		s.twiceIn = record
		s.repeats++
	}
}

// fill reads the attributes and the content of the element that start opens.
func (t *tree) fill(at int, start *xmltoken.Token, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	kids := children{of: at}
	if err := t.attributes(&kids, start.Body); err != nil || start.Kind == xmltoken.Empty {
		return err
	}
	if text, size := xmltoken.Leaf(start.Name, t.rest); size > 0 {
		t.nodes[at].text, t.rest = unindent(text), t.rest[size:]
		return nil
	}
	var token xmltoken.Token
	content, hasText := t.rest, false
	for {
		if err := t.checkSize(); err != nil {
			return err
		}
		t.rest = xmltoken.TrimSpace(t.rest) // text is taken from content
		token.Read(t.rest)
		if token.Kind == xmltoken.Other || token.Kind == xmltoken.CDATA && bytes.IndexByte(token.Body, '<') >= 0 {
			if err := xmltoken.CheckEnd(t.rest[:token.Size], xmltoken.Local(start.Name)); err != nil {
				return err
			}
		}
		t.rest = t.rest[token.Size:]
		switch token.Kind {
		case xmltoken.Text, xmltoken.CDATA:
			hasText = hasText || !isSpace(token.Body)
		case xmltoken.Start, xmltoken.Empty:
			t.nodes[at].elements = true
			if err := t.fill(t.add(&kids, token.Name), &token, depth+1); err != nil {
				return err
			}
		case xmltoken.End:
			if !bytes.Equal(token.Name, start.Name) {
				return fmt.Errorf("</%s> does not close the open element <%s>", token.Name, start.Name)
			}
			n := &t.nodes[at]
			content = slices.Clip(content[:len(content)-len(t.rest)-token.Size])
			var err error
			switch {
			case n.elements && hasText:
				n.text, n.mixed = bytes.TrimSpace(content), true
			case n.elements:
			default:
				n.text, err = t.join(content)
			}
			return err
		case xmltoken.Other:
		case xmltoken.Short, xmltoken.Invalid:
			return errors.New("a < starts no tag; XML writes it as &lt;")
		}
	}
}

// isSpace reports whether text between elements only sets them apart. No-break spaces do too.
func isSpace(text []byte) bool {
	text = xmltoken.TrimSpace(text)
	return len(text) == 0 || text[0] >= utf8.RuneSelf && len(bytes.TrimSpace(text)) == 0
}

// unindent removes the white space around text where it includes a line break.
func unindent(text []byte) []byte {
	if len(text) == 0 || text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	if rest := xmltoken.TrimSpace(text); bytes.IndexByte(text[:len(text)-len(rest)], '\n') >= 0 {
		text = rest
	}
	if rest := bytes.TrimRight(text, " \t\r\n"); bytes.IndexByte(text[len(rest):], '\n') >= 0 {
		text = rest
	}
	return text
}

// join returns the text of an element that has no children.
func (t *tree) join(content []byte) ([]byte, error) {
	from := len(*t.texts)
	var token xmltoken.Token
	for content = unindent(content); len(content) > 0; {
		token.Read(content)
		if content = content[token.Size:]; token.Kind == xmltoken.Other {
			continue
		}
		var err error
		if *t.texts, err = xmltoken.AppendText(*t.texts, token.Body, token.Kind); err != nil {
			return nil, err
		}
	}
	return slices.Clip((*t.texts)[from:]), nil
}

func (t *tree) attributes(kids *children, body []byte) error {
	for len(body) > 0 {
		name, value, rest, err := xmltoken.Attribute(body)
		if name == nil {
			return err
		}
		body = rest
		if isReserved(name) {
			if string(name) == "xsi:nil" && (string(value) == "true" || string(value) == "1") {
				t.nodes[kids.of].null = true
			}
			continue
		}
		if err := t.checkSize(); err != nil {
			return err
		}
		if !xmltoken.IsPlain(value) {
			from := len(*t.texts)
			if *t.texts, err = xmltoken.AppendText(*t.texts, value, xmltoken.Text); err != nil {
				return err
			}
			value = slices.Clip((*t.texts)[from:])
		}
		t.name = append(append(t.name[:0], '@'), name...)
		at := t.add(kids, t.name)
		t.nodes[at].text = value
	}
	return nil
}

// label returns what a node's child is called: its local name, unless a sibling has that too.
func (t *tree) label(parent, child int) string {
	n := &t.nodes[child]
	for at := t.nodes[parent].child; at != 0 && n.twinned; at = t.nodes[at].sibling {
		if at != child && t.nodes[at].local == n.local {
			return n.name
		}
	}
	return n.local
}
