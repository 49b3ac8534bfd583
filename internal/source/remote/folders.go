package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
)

// browser is a session with a server that has folders. Paths are those of URLs, and one that leads nowhere
// gives fs.ErrNotExist.
type browser interface {
	names(folder string) ([]string, error)
	// stat follows links.
	stat(path string) (info Info, isFolder bool, err error)
}

// checkFilePath refuses a URL for such a server whose path is missing or was cut off.
func checkFilePath(u *url.URL) error {
	if u.Path == "" || u.RawQuery != "" || u.Fragment != "" {
		return job.Usagef("name a file or a glob, as in %s://user@host/out/prices.csv, "+
			"and write ? and # in its path as %%3F and %%23", u.Scheme)
	}
	return nil
}

// stampedInfo is for a server that shows a change only by a file's size and time.
func stampedInfo(size int64, modified time.Time) Info {
	return Info{Size: size, Modified: modified, Version: fmt.Sprint(size, modified.Unix())}
}

// walk is lister.list for a server that has folders.
type walk struct {
	browser
	pattern
	step  func(request func() error) error
	found []entry
}

func walkFolders(
	ctx context.Context, browse func(context.Context) (browser, error), p pattern, step func(func() error) error,
) ([]entry, error) {
	w := walk{pattern: p, step: step}
	err := step(func() (err error) {
		w.browser, err = browse(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if info, isFolder, err := w.ask(p.text); err == nil && !isFolder && !strings.HasSuffix(p.text, "/") {
		return []entry{{p.text, info}}, nil
	}
	err = w.visit("")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		folder, _ := p.split()
		return nil, finalf("the server has no folder %s, or does not show it", folder)
	case errors.Is(err, fs.ErrPermission):
		return nil, finalError{err}
	}
	return w.found, err
}

func (w *walk) ask(path string) (info Info, isFolder bool, err error) {
	err = w.step(func() (err error) {
		info, isFolder, err = w.stat(path)
		return err
	})
	return info, isFolder, err
}

// visit looks through a folder, given as its path below the pattern's with a last slash.
func (w *walk) visit(below string) error {
	top, _ := w.split()
	if strings.Count(below, "/") > maxDepth {
		return finalf("folders are nested deeper than the limit of %d; check for a loop of links", maxDepth)
	}
	var names []string
	err := w.step(func() (err error) {
		names, err = w.names(top + below)
		return err
	})
	if err != nil {
		return fmt.Errorf("listing %s: %w", top+below, err)
	}
	for _, name := range names {
		if err := w.consider(top, below+name); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) consider(top, below string) error {
	matches := w.matches(below)
	if !matches && !w.leadsOn(below) {
		return nil
	}
	info, isFolder, err := w.ask(top + below)
	switch {
	case errors.Is(err, fs.ErrNotExist) && matches:
		return finalf("the server lists %s, and then does not show it", top+below)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case isFolder:
		return w.visit(below + "/")
	case matches:
		w.found, err = addEntry(w.found, entry{top + below, info})
	}
	return err
}
