package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
)

// match is a file that an argument names, before --newest and --max-age are applied.
type match struct {
	name     string
	modified time.Time // zero if it is not known
	add      func() error
}

// addMatch adds a file or, with --newest, keeps it for addNewest.
func (f *finder) addMatch(m match) error {
	if f.flags.Newest {
		f.matches = append(f.matches, m)
		return nil
	}
	return m.addWithin(f.flags.MaxAge)
}

// addNewest adds the match that was modified last. Of several that are as new, that is the last by name.
func (f *finder) addNewest() error {
	if len(f.matches) == 0 {
		return nil
	}
	untimed := slices.IndexFunc(f.matches, func(m match) bool { return m.modified.IsZero() })
	if untimed >= 0 && len(f.matches) > 1 {
		return errNoTime(f.matches[untimed].name, "--newest")
	}
	newest := slices.MaxFunc(f.matches, func(a, b match) int {
		return cmp.Or(a.modified.Compare(b.modified), strings.Compare(a.name, b.name))
	})
	return newest.addWithin(f.flags.MaxAge)
}

func (m match) addWithin(maxAge time.Duration) error {
	if err := checkAge(m, maxAge); err != nil {
		return err
	}
	return m.add()
}

func checkAge(m match, limit time.Duration) error {
	switch age := time.Since(m.modified); {
	case limit == 0:
	case m.modified.IsZero():
		return errNoTime(m.name, "--max-age")
	case age > limit:
		return fmt.Errorf("%s: %w: it was last modified at %s, %s ago, and --max-age is %s; ask for a new one",
			m.name, job.ErrStale, m.modified.Format(time.RFC3339), shortDuration(age), shortDuration(limit))
	}
	return nil
}

// shortDuration spells 36h0m0s as 36h.
func shortDuration(d time.Duration) string {
	if d < time.Hour {
		return d.Round(time.Second).String()
	}
	return strings.Replace(strings.TrimSuffix(d.Round(time.Minute).String(), "0s"), "h0m", "h", 1)
}

func errNoTime(name, flag string) error {
	return fmt.Errorf("%s: nothing tells when it was last modified, which %s needs; leave the flag out", name, flag)
}
