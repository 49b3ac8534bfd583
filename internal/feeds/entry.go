package feeds

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/robfig/cron/v3"

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
)

// isCode reports whether a key is SQL, an expression or a command, which a row's text must not become part of.
func isCode(key string) bool {
	return key == "for_each" || slices.ContainsFunc(options.Fields(&options.Job{}), func(f *options.Field) bool {
		return f.Name == key && f.Feed == "code"
	})
}

// prepare gives an entry its for_each and its template, and finds what is wrong with it whatever the rows.
func (f *File) prepare(e *entry, names map[string]bool) error {
	if i := slices.IndexFunc(e.settings, func(o Option) bool { return o.Name == "for_each" }); i >= 0 {
		e.forEach = e.settings[i]
	}
	many := len(e.forEach.Values) > 0
	if many != usesRow(e.name) {
		return errors.New("a feed has for_each if and only if its name has a column in it, as in prices-${row.client}")
	}
	for _, o := range e.settings {
		switch usesRow := slices.ContainsFunc(o.Values, usesRow); {
		case usesRow && !many:
			return o.Errorf("%s names a column with ${row.…}, and the feed %s has no for_each", o.Name, e.name)
		case usesRow && isCode(o.Name):
			return o.Errorf("a column's text cannot become part of %s; pass it with arg, var or scope", o.Name)
		}
	}
	feed, err := f.feed(*e, nil)
	if err == nil && !many && names[feed.name] {
		return fmt.Errorf("two feeds are named %s", feed.name)
	}
	names[feed.name], e.template = true, &feed
	return err
}

// feed fills in an entry with a row of its for_each. Without a row, it leaves out the settings
// that need one. An error means that there is not even a name; other faults are in feed.broken.
func (f *File) feed(e entry, columns row) (feed, error) {
	x := newExpander(f.env, columns)
	name, err := x.expand(e.name, false)
	if errors.Is(err, errNoRow) {
		name, err = e.name, nil
	}
	if err != nil {
		return feed{}, err
	}
	if name != strings.TrimSpace(name) || name == "" || !utf8.ValidString(name) ||
		utf8.RuneCountInString(name) > leases.MaxFeedName || strings.ContainsFunc(name, unicode.IsControl) {
		return feed{}, fmt.Errorf("%.200q cannot name a feed: use up to %d printable characters, "+
			"with no space at either end", name, leases.MaxFeedName)
	}
	// A broken feed with no schedule of its own is tried again daily.
	made := feed{
		name: name, job: name, entry: e.name, path: f.path, line: e.line, filled: x, overdue: job.OverdueAfter,
		schedule: schedule{text: "@every 24h", cron: cron.Every(24 * time.Hour), zone: time.UTC},
	}
	for _, p := range x.placeholders {
		if !p.Data { // a column's value is what tells feeds apart
			made.name = p.MaskName(made.name)
		}
	}
	if err := made.fill(x, e.settings); err != nil {
		made.broken = made.fault(err)
	}
	return made, nil
}

// fill takes every setting that it can, and returns the first fault.
func (f *feed) fill(x *expander, settings []Option) (fault error) {
	given := map[string]bool{}
	for _, o := range settings {
		var err error
		if o.Name != "exec" { // workers are started with its text, so its variables are left to its shell
			o.Values, err = x.expandAll(o.Values, o.Name == "header" || o.Name == "on_failure")
		}
		given[o.Name] = len(o.Values) > 0 || err != nil
		if err == nil && len(o.Values) > 0 {
			err = f.set(o)
		}
		if err != nil && !errors.Is(err, errNoRow) {
			fault = cmp.Or(fault, o.Errorf("%s", err))
		}
	}
	if !given["schedule"] && given["after"] {
		f.schedule.text, f.schedule.cron = "after "+strings.Join(f.after, ", "), nil
	} else if !given["schedule"] {
		fault = cmp.Or(fault,
			fmt.Errorf(`the feed %s has no schedule; give it one such as "30 2 * * *", or put one under defaults`,
				f.name))
	}
	if !given["source"] && !given["query"] {
		fault = cmp.Or(fault, fmt.Errorf("the feed %s has no source and no query", f.name))
	}
	return fault
}

// set takes a setting that is the feed's own, or keeps it as an option of its job.
func (f *feed) set(o Option) (err error) {
	single := []string{"schedule", "timezone", "on_failure", "for_each", "overdue"}
	if len(o.Values) > 1 && slices.Contains(single, o.Name) {
		return fmt.Errorf("%s takes one value", o.Name)
	}
	switch value := o.Values[0]; o.Name {
	case "source":
		f.sources = o.Values
		if slices.Contains(o.Values, "-") || slices.Contains(o.Values, "") {
			return errors.New("a feed's source cannot be empty, or standard input")
		}
	case "schedule":
		parsed, err := parseCron(value)
		if err != nil {
			return err
		}
		f.schedule.text, f.schedule.cron = value, parsed
	case "timezone":
		zone, err := parseZone(value)
		if err != nil {
			return err
		}
		f.schedule.zone = zone
	case "window":
		for _, text := range o.Values {
			w, err := parseWindow(text)
			if err != nil {
				return err
			}
			f.schedule.windows = append(f.schedule.windows, w)
		}
	case "on_failure":
		if u, err := url.Parse(value); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("on_failure must be an http or https URL")
		}
		f.webhook = value
	case "overdue":
		if f.overdue, err = time.ParseDuration(value); err != nil || f.overdue <= 0 {
			return errors.New("overdue takes a time with its unit, such as 3h")
		}
	case "after":
		f.after = o.Values
	case "for_each":
	case "name":
		return errors.New("a feed's name is its key under feeds")
	case "sources":
		return errors.New("write source, which also takes a list")
	default:
		f.options = append(f.options, o)
	}
	return nil
}
