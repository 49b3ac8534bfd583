package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/towline/towline/internal/job"
)

// rowsIn says where the rows below a source's watermark are. SQL text relies on the numbers.
type rowsIn int

const (
	noRows    rowsIn = 0
	inTarget  rowsIn = 1
	inStaging rowsIn = 2
	gone      rowsIn = 3 // lost, or being removed: the watermark no longer counts
)

// sourceFlags is the column kept. A batch only ever adds to it.
type sourceFlags int

const (
	hasKept     sourceFlags = 1 // towline_blobs has its Watermark.Kept
	wasRekeyed  sourceFlags = 2 // a program gave one of its records another key than the record's own
	wasFiltered sourceFlags = 4 // one of its records gave no row
)

// sourceRow is a row of towline_sources.
type sourceRow struct {
	id, name  string
	path      string // a pathID
	holder    string // the last run that opened it
	pass      string
	recipe    string
	finished  bool // a run finished since the watermark last moved
	rowsIn    rowsIn
	flags     sourceFlags
	rejected  int64
	watermark *job.Watermark // nil until a batch has given it one
	exceeded  string         // the limits on which its last run failed, if it did
}

// mark returns the watermark, or that of the source's start.
func (s sourceRow) mark() job.Watermark { return *cmp.Or(s.watermark, &job.Watermark{}) }

const selectSources = "SELECT id, name, path, holder, pass, recipe, finished, rows_in, kept, rejected, " +
	"watermark, exceeded FROM towline_sources WHERE "

func (c conn) sources(ctx context.Context, where string, args ...any) ([]sourceRow, error) {
	var found []sourceRow
	err := c.eachSource(ctx, func(s sourceRow) { found = append(found, s) }, where, args...)
	return found, err
}

func (c conn) eachSource(ctx context.Context, f func(sourceRow), where string, args ...any) error {
	return c.each(ctx, func(rows *sql.Rows) error {
		var s sourceRow
		var name, watermark []byte
		err := rows.Scan(&s.id, &name, &s.path, &s.holder, &s.pass, &s.recipe, &s.finished, &s.rowsIn, &s.flags,
			&s.rejected, &watermark, &s.exceeded)
		s.name = string(name)
		if err == nil && len(watermark) > 0 {
			err = json.Unmarshal(watermark, &s.watermark)
		}
		f(s)
		return err
	}, selectSources+where, args...)
}

// find returns a row for each source: the one that it moved from, else the one with its path, else
// the one with its name, else a new one.
func (at *runScope) find(ctx context.Context, c conn, open job.Open) ([]sourceRow, error) {
	found := make([]sourceRow, len(open.Sources))
	for i, s := range open.Sources {
		found[i] = sourceRow{id: at.sourceID(s.Name), name: s.Name, path: at.pathID(s.Path)}
	}
	// A moved file has no path here, since another row has it until the run begins.
	for _, move := range open.Moves {
		found[move.Source] = sourceRow{name: open.Sources[move.Source].Name}
		if move.From != "" {
			found[move.Source] = sourceRow{id: at.sourceID(move.From), name: move.From}
		}
	}
	byPath, byID, err := c.lookUp(ctx, found)
	if err != nil {
		return nil, err
	}
	reserved := make(map[string]bool, len(found)) // the rows that no other file may get by its name
	for _, s := range found {
		if s.path == "" {
			reserved[s.id] = true
		} else if atPath := byPath[s.path]; atPath != nil {
			reserved[atPath.id] = true
		}
	}
	taken := make(map[string]int, len(found))
	for i, s := range found {
		atPath, hasPath := byPath[s.path]
		named, hasName := byID[s.id]
		switch {
		case hasPath:
			found[i] = *atPath
		case !hasName:
		case s.path != "" && (reserved[s.id] || named.path == nowhere || named.mark().Moved):
			found[i].id = ""
		case s.path != "" && at.run.Target.Discard:
			// No table ties these jobs together, so another folder's file of that name goes by its path.
			found[i].id, found[i].name = "", open.Sources[i].Path
		default:
			found[i] = *named
		}
		if other, ok := taken[found[i].id]; ok && found[i].id != "" {
			return nil, job.Usagef("%s and %s are both known to the ledger as %s; "+
				"give the job a new --name, or leave one out",
				open.Sources[other].Name, open.Sources[i].Name, found[i].name)
		}
		taken[found[i].id] = i
	}
	return found, at.nameNewSources(ctx, c, found)
}

// lookUp returns the stored rows that have the paths, or the ids, of the wanted ones.
func (c conn) lookUp(ctx context.Context, wanted []sourceRow) (byPath, byID map[string]*sourceRow, err error) {
	byPath, byID = map[string]*sourceRow{}, map[string]*sourceRow{}
	for some := range slices.Chunk(wanted, c.maxValues()/4) {
		args := make([]any, 2*len(some))
		for i, s := range some {
			args[i], args[len(some)+i] = s.id, cmp.Or(s.path, "none")
		}
		list := marks(len(some))
		err := c.eachSource(ctx, func(s sourceRow) {
			if byID[s.id] == nil {
				byID[s.id] = &s
			}
			if s.path != "" {
				byPath[s.path] = byID[s.id]
			}
		}, "id IN "+list+" UNION ALL "+selectSources+"path IN "+list, args...)
		if err != nil {
			return nil, nil, err
		}
	}
	return byPath, byID, nil
}

// progress returns what a streamer needs in order to go on with a source.
func (c conn) progress(ctx context.Context, s sourceRow) (job.Progress, error) {
	p := job.Progress{Watermark: s.mark(), Recipe: s.recipe, Rejects: s.rejected}
	p.Doubted = s.flags&(wasRekeyed|wasFiltered) != 0
	p.Watermark.Source = s.name
	if s.flags&hasKept == 0 {
		return p, nil
	}
	kept, err := c.blob(ctx, "owner = ?", s.id)
	p.Watermark.Kept = kept
	return p, err
}

// updateSources applies assignments to the sources.
func (c conn) updateSources(ctx context.Context, sources []sourceRow, assignments string) error {
	return c.inLists(sourceIDs(sources), func(list string, args []any) error {
		return c.exec(ctx, "UPDATE towline_sources SET "+assignments+" WHERE id IN "+list, args...)
	})
}

func sourceIDs(sources []sourceRow) []string {
	ids := make([]string, len(sources))
	for i, s := range sources {
		ids[i] = s.id
	}
	return ids
}

// filter returns the sources that keep accepts.
func filter(sources []sourceRow, keep func(sourceRow) bool) []sourceRow {
	var kept []sourceRow
	for _, s := range sources {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}
