package remote

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// maxMatches bounds the sources that one URL becomes.
	maxMatches = 100_000
	// maxDepth ends a loop of linked folders.
	maxDepth = 32
)

var errFolder = finalf("it is a folder: end the URL with / to read all files below it")

// lister is a server that can tell which files it has.
type lister interface {
	// list returns the file whose path is the pattern's own text or, if there is none, those that match
	// it. It makes each request through step.
	list(ctx context.Context, p pattern, step func(request func() error) error) ([]entry, error)
}

// entry is a file that a server has listed.
type entry struct {
	path string
	Info
}

// pattern is a URL's path that may be a glob, or a folder if it ends with a slash.
type pattern struct {
	text   string
	hidden func(name string) bool
}

func isPattern(path string) bool {
	return strings.ContainsAny(path, "*?[{") || strings.HasSuffix(path, "/")
}

// split returns the folder that holds all matches, with its last slash, and the glob below it.
func (p pattern) split() (folder, glob string) {
	literal := p.text[:strings.IndexAny(p.text+"*", "*?[{")]
	folder = literal[:strings.LastIndexByte(literal, '/')+1]
	if glob = p.text[len(folder):]; strings.HasSuffix(p.text, "/") {
		glob += "**"
	}
	return folder, glob
}

// matches reports whether a path below the pattern's folder is one of its files, or a folder of them.
func (p pattern) matches(below string) bool {
	_, glob := p.split()
	return !slices.ContainsFunc(strings.Split(below, "/"), p.hidden) &&
		(doublestar.MatchUnvalidated(glob, below) || doublestar.MatchUnvalidated(glob+"/**", below))
}

// leadsOn reports whether a path below the pattern's folder, if it is a folder, may hold a match.
func (p pattern) leadsOn(below string) bool {
	_, glob := p.split()
	for at, c := range glob {
		start := glob[:at]
		// A slash inside braces leaves a start that is not valid, and so rules nothing out.
		if c == '/' && (!doublestar.ValidatePattern(start) || doublestar.MatchUnvalidated(start, below)) {
			return !p.hidden(path.Base(below))
		}
	}
	return false
}

// list returns a pattern's files in order of path.
func list(ctx context.Context, from lister, p pattern, limits timeouts) (entries []entry, err error) {
	r := retrier{ctx: ctx, limits: limits}
	err = r.repeat(nil, func() (err error) {
		defer r.abandon(nil)
		entries, err = from.list(r.attempt, p, func(request func() error) error {
			return r.within(limits.stall, request)
		})
		return err
	})
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return entries, err
}

func addEntry(entries []entry, more entry) ([]entry, error) {
	if len(entries) == maxMatches {
		return nil, finalf("it matches more than the limit of %d files; load them in several jobs", maxMatches)
	}
	return append(entries, more), nil
}
