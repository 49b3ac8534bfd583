package ledger

import (
	"context"
	"database/sql"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Filter is what a person calls some jobs. The zero value names all.
type Filter struct {
	// Name is the start of a job's id, its --name, its table, one of its sources, or what holds some of those.
	Name string `json:"name,omitempty"`
	// Path is the resolved path that Name stands for in the person's working folder.
	Path string `json:"path,omitempty"`
}

// selection is what a filter names in a ledger.
type selection struct {
	name          string
	sources, jobs map[string]bool // the ids of the sources that it names, and of their jobs
	byPath        bool            // those are at its path, so others of that name are other files
}

// namesWhole reports whether the filter names a job itself, and so all of its sources.
func (s selection) namesWhole(j Job) bool {
	return strings.HasPrefix(j.ID, s.name) || s.name == j.Name || s.name == j.Source && !s.byPath ||
		s.name == j.Target || strings.HasSuffix(j.Target, "."+s.name)
}

func (s selection) has(j Job) bool { return s.namesWhole(j) || s.jobs[j.ID] }

// selection finds the sources at a filter's path, or else those of its name, which is the real one or as it is shown.
func (c conn) selection(ctx context.Context, f Filter) (s selection, err error) {
	s = selection{name: f.Name, sources: map[string]bool{}, jobs: map[string]bool{}}
	if f.Name == "" {
		return s, nil
	}
	if f.Path != "" {
		err = c.each(ctx, func(rows *sql.Rows) error {
			var id, name, began, holds, area, runName, stored string
			err := rows.Scan(&id, &name, &began, &holds, &area, &runName, &stored)
			isStored := func(path string) bool { return stored == pathID(area, runName, path) }
			if slices.ContainsFunc(pathsIn(f.Path, name), isStored) {
				s.sources[id], s.jobs[began], s.jobs[holds], s.byPath = true, true, true, true
			}
			return err
		}, `SELECT s.id, s.name, s.job, r.job, s.area, r.name, s.opened_path
			FROM towline_sources s JOIN towline_runs r ON r.run = s.holder`)
	}
	if err == nil && !s.byPath {
		names := []string{f.Name, path.Clean(f.Name), secretsOf(f.Name).Mask(f.Name)}
		err = c.eachName(ctx, func(id, stored, job string) {
			shown := storedName(id, stored)
			holds := func(name string) bool { return within(strings.TrimSuffix(shown, tag(id)), name) }
			if shown == f.Name || slices.ContainsFunc(names, holds) {
				s.sources[id], s.jobs[job] = true, true
			}
		})
	}
	if absent(err) {
		err = nil
	}
	return s, err
}

// inside starts the rest of a source's name after that of its folder, archive or workbook: in/a.zip/b.xlsx[Sheet2].
const inside = "/["

// within reports whether a source is the one of a name, or is in the folder, archive or workbook of that name.
func within(source, name string) bool {
	rest, ok := strings.CutPrefix(source, name)
	return ok && (rest == "" || strings.IndexByte(inside, rest[0]) >= 0)
}

// pathsIn returns the paths that a source of some name can have if it is at a place or in it. The ledger has only
// a digest of the real one.
func pathsIn(place, name string) []string {
	paths := []string{place, filepath.Join(place, name)}
	for i := range len(name) {
		if strings.IndexByte(inside, name[i]) >= 0 {
			paths = append(paths, place+name[i:])
		}
	}
	return paths
}

// eachName calls f on every source's id, stored name and job.
func (c conn) eachName(ctx context.Context, f func(id, name, job string)) error {
	return c.each(ctx, func(rows *sql.Rows) error {
		var id, job string
		var name []byte
		err := rows.Scan(&id, &name, &job)
		f(id, string(name), job)
		return err
	}, "SELECT id, name, job FROM towline_sources")
}
