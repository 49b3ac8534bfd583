package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
)

// lineup is a file's feeds at one moment, with every for_each filled in.
type lineup struct {
	feeds  []*feed
	byName map[string]*feed
	faults map[string]error // why an entry lacks some or all of its feeds
}

// lineUp reads every for_each. An entry whose query fails has no feeds until it works.
func (f *File) lineUp(ctx context.Context, database *db.DB) lineup {
	l := lineup{byName: map[string]*feed{}, faults: map[string]error{}}
	for _, e := range f.entries {
		feeds, err := f.feeds(ctx, database, e)
		l.faults[e.name] = err
		for _, made := range feeds {
			if twin := l.byName[made.name]; twin != nil {
				twin.broken = placed(f.path, e.line,
					errors.New("two feeds have this name; "+
						"put columns in the name that tell the rows of for_each apart"))
				continue
			}
			l.feeds, l.byName[made.name] = append(l.feeds, &made), &made
		}
	}
	followed := map[*feed]bool{}
	for _, made := range l.feeds {
		l.follow([]string{made.name}, followed)
	}
	return l
}

// follow walks on from the last feed of a path along after. It breaks the feeds of a cycle, and those that
// name no feed, since they would wait for ever.
func (l lineup) follow(path []string, followed map[*feed]bool) {
	f := l.byName[path[len(path)-1]]
	if followed[f] {
		return
	}
	followed[f] = true
	for _, name := range f.after {
		if at := slices.Index(path, name); at >= 0 {
			cycle := fmt.Errorf("after goes in a circle: %s after %s", strings.Join(path[at:], " after "), name)
			for _, member := range path[at:] {
				l.byName[member].refuse(cycle)
			}
		} else if l.byName[name] == nil {
			f.refuse(fmt.Errorf("after names %q, and there is no such feed", name))
		} else {
			l.follow(append(path, name), followed)
		}
	}
}

func (f *feed) refuse(why error) { f.broken = cmp.Or(f.broken, f.fault(why)) }
