package feeds

import (
	"slices"
	"strings"
)

// ordinary lists the variables that are no secret wherever they stand, and that programs rely on.
var ordinary = []string{"HOME", "USER", "PWD", "TMPDIR"}

// Private returns the variables that the file uses as credentials, in a header or a URL, and that
// no exec names. The feeds' programs must not inherit them.
func (f *File) Private() (names []string) {
	for _, e := range f.entries {
		for _, o := range e.settings {
			if o.Name == "exec" {
				continue
			}
			for _, text := range o.Values {
				for _, written := range placeholder.FindAllString(text, -1) {
					name := strings.Trim(written, "${}")
					value, set := f.env(name)
					if set && (o.Name == "header" || usesRow(text) || strings.Contains(text+value, "://")) {
						names = append(names, name)
					}
				}
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.Contains(ordinary, name) || f.ExecNames(name)
	})
}

// ExecNames reports whether an exec of the file names a variable.
func (f *File) ExecNames(variable string) bool {
	return slices.ContainsFunc(f.entries, func(e entry) bool {
		return slices.ContainsFunc(e.settings, func(o Option) bool {
			return o.Name == "exec" && strings.Contains(strings.Join(o.Values, " "), "${"+variable+"}")
		})
	})
}
