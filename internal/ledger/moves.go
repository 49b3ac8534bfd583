package ledger

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// nowhere is the path of a source whose file is gone, and whose place another has taken. Its row
// stays, so that its name is not used again. SQL text relies on it.
const nowhere = "nowhere"

// onDisk selects the area's sources that are files and have a watermark.
const onDisk = "target = ? AND area = ? AND path NOT IN ('', 'nowhere') AND watermark IS NOT NULL"

// Search returns the watermarks of the files that began as one of the heads does, and of those
// whose head is not known. Each has its Source and Path.
func (l *Ledger) Search(ctx context.Context, run job.Run, search job.Search) ([]job.Watermark, error) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return nil, err
	}
	heads := map[string]bool{"": true}
	for _, head := range search.Heads {
		heads[head] = true
	}
	var found []job.Watermark
	err = db.Retry(ctx, nil, func() error {
		c := at.reader()
		st, err := at.assess(ctx, c, "", nil)
		if err != nil {
			return err
		}
		found = nil
		return c.eachSource(ctx, func(s sourceRow) {
			mark := s.mark()
			if !heads[mark.Head] || mark.Records == 0 || !st.goesOn(s) || s.id != at.sourceID(s.name) {
				return
			}
			if mark.Source, mark.Path = s.name, at.pathOf(s, search.Folder); mark.Path != "" {
				found = append(found, mark)
			}
		}, onDisk, at.targetID, at.areaID)
	})
	return found, err
}

// pathOf returns the path of which a source's row has the digest, or "" if it cannot be told.
func (at *runScope) pathOf(s sourceRow, folder string) string {
	typed := filepath.FromSlash(strings.TrimPrefix(s.name, at.run.Name+"/")) // a job by line puts --name first
	paths := []string{s.mark().Path, s.name, typed, filepath.Join(folder, s.name), filepath.Join(folder, typed)}
	for _, path := range paths {
		if at.pathID(path) == s.path {
			return path
		}
	}
	return ""
}

// hasOthers reports whether the area has files that are not among the claimed ones.
func (at *runScope) hasOthers(ctx context.Context, c conn, claims []claim) (others bool, err error) {
	own := idSet(claims)
	err = c.each(ctx, func(rows *sql.Rows) error {
		var id string
		err := rows.Scan(&id)
		others = others || !own[id]
		return err
	}, "SELECT id FROM towline_sources WHERE "+onDisk+" LIMIT ?", at.targetID, at.areaID, len(claims)+1)
	if absent(err) {
		return false, nil
	}
	return others, err
}

// generation separates a source's name from its number, where others had that name before it.
const generation = "#"

// nameNewSources gives the sources that have no id the names they have, if no source had them before,
// and otherwise the next of name#2, name#3 and so on. Names that only an Open has used are free,
// so a repeated one chooses the same.
func (at *runScope) nameNewSources(ctx context.Context, c conn, sources []claim) error {
	last := map[string]int{}
	for _, s := range sources {
		if s.id == "" {
			last[s.name] = 0
		}
	}
	if len(last) == 0 {
		return nil
	}
	raise := func(name string, number int) {
		if highest, wanted := last[name]; wanted {
			last[name] = max(highest, number)
		}
	}
	err := c.each(ctx, func(rows *sql.Rows) error {
		var id, name string
		if err := rows.Scan(&id, &name); err != nil || id != at.sourceID(name) { // one of another --name
			return err
		}
		raise(name, 1)
		if i := strings.LastIndex(name, generation); i >= 0 {
			number, _ := strconv.Atoi(name[i+1:])
			raise(name[:i], number)
		}
		return nil
	}, "SELECT id, name FROM towline_sources WHERE target = ? AND area = ? AND job <> ''", at.targetID, at.areaID)
	used := idSet(sources)
	for i, s := range sources {
		for name := s.name; sources[i].id == ""; {
			last[name]++
			if last[name] > 1 {
				s.name = name + generation + strconv.Itoa(last[name])
			}
			if s.id = at.sourceID(s.name); !used[s.id] {
				sources[i], used[s.id] = s, true
			}
		}
	}
	return err
}

// release makes these the run's only sources. Others that it held are nowhere once it begins.
func (at *runScope) release(ctx context.Context, c conn, sources []claim) error {
	held, err := c.texts(ctx, "SELECT id FROM towline_sources WHERE holder = ?", at.run.ID)
	if err != nil {
		return err
	}
	err = c.exec(ctx, "UPDATE towline_runs SET last_source = ? WHERE run = ?", sources[len(sources)-1].id, at.run.ID)
	if err != nil {
		return err
	}
	kept := idSet(sources)
	left := slices.DeleteFunc(held, func(id string) bool { return kept[id] })
	return c.inLists(left, func(list string, args []any) error {
		err := c.exec(ctx, "DELETE FROM towline_sources WHERE job = '' AND id IN "+list, args...)
		if err != nil {
			return err
		}
		return c.exec(ctx, "UPDATE towline_sources SET opened_path = 'nowhere' WHERE id IN "+list, args...)
	})
}
