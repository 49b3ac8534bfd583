package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
)

// claim is the row of towline_sources that one of a run's sources is to have. A run may have very many, so it holds
// only these, and reads the rows themselves a page at a time.
type claim struct {
	id, name string // id is empty until nameNewSources has given it one
	stored   bool   // the ledger had the row before
	atPath   bool   // it is a file that has not moved
}

// find returns a claim for each source: to the row that it moved from, else the one with its path, else
// the one with its name, else a new one.
func (at *runScope) find(ctx context.Context, c conn, open job.Open) ([]claim, error) {
	moves := map[int]job.Move{}
	for _, move := range open.Moves {
		moves[move.Source] = move
	}
	claims := make([]claim, 0, len(open.Sources)*job.PageSize)
	reserved := map[string]bool{}  // the rows that no other file may get by its name
	byName := map[int]job.Source{} // the files that would get a row so, by their positions
	err := open.Sources.Each(func(first int, page []job.Source) error {
		wanted := make([]sourceRow, len(page))
		for i, s := range page {
			// A moved file has no path here, since another row has it until the run begins.
			switch move, moved := moves[first+i]; {
			case !moved:
				wanted[i] = sourceRow{id: at.sourceID(s.Name), name: s.Name, path: at.pathID(s.Path)}
			case move.From != "":
				wanted[i] = sourceRow{id: at.sourceID(move.From), name: move.From}
			default:
				wanted[i] = sourceRow{name: s.Name}
			}
		}
		byPath, byID, err := c.lookUp(ctx, wanted)
		for i, s := range wanted {
			own := claim{id: s.id, name: s.name, atPath: s.path != ""}
			switch placed, named := byPath[s.path], byID[s.id]; {
			case placed != nil:
				own.id, own.name, own.stored = placed.id, placed.name, true
			case named == nil:
			case own.atPath && (named.path == nowhere || named.mark().Moved):
				own.id = ""
			default:
				own.name, own.stored = named.name, true
				if own.atPath {
					byName[first+i] = page[i]
				}
			}
			if !own.atPath || byPath[s.path] != nil {
				reserved[own.id] = true
			}
			claims = append(claims, own)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, s := range byName {
		if reserved[claims[i].id] {
			claims[i] = claim{name: s.Name, atPath: true}
		} else if at.run.Target.Discard {
			// No table ties these jobs together, so another folder's file of that name goes by its path.
			claims[i] = claim{name: s.Path, atPath: true}
		}
	}
	if err := refuseSharedRows(open, claims); err != nil {
		return nil, err
	}
	return claims, at.nameNewSources(ctx, c, claims)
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
			if byID[s.id] = &s; s.path != "" {
				byPath[s.path] = &s
			}
		}, "id IN "+list+" UNION ALL "+selectSources+"path IN "+list, args...)
		if err != nil {
			return nil, nil, err
		}
	}
	return byPath, byID, nil
}

// refuseSharedRows returns an error if two sources claim one row.
func refuseSharedRows(open job.Open, claims []claim) error {
	taken := make(map[string]int, len(claims))
	for i, own := range claims {
		if other, is := taken[own.id]; is && own.id != "" {
			sources, _ := open.Sources.All() // the claims were made of them
			return job.Usagef("%s and %s are both known to the ledger as %s; "+
				"give the job a new --name, or leave one out", sources[other].Name, sources[i].Name, own.name)
		}
		taken[own.id] = i
	}
	return nil
}

// eachPage visits the rows of claims in their order, under the claims' names. lock ends its queries.
func (c conn) eachPage(ctx context.Context, claims []claim, lock string, visit func([]sourceRow) error) error {
	for some := range slices.Chunk(claims, job.PageSize) {
		var ids []string
		for _, own := range some {
			if own.stored {
				ids = append(ids, own.id)
			}
		}
		byID := map[string]sourceRow{}
		err := c.inLists(ids, func(list string, args []any) error {
			return c.eachSource(ctx, func(s sourceRow) { byID[s.id] = s }, "id IN "+list+lock, args...)
		})
		if err != nil {
			return err
		}
		page := make([]sourceRow, len(some))
		for i, own := range some {
			page[i] = byID[own.id]
			page[i].id, page[i].name = own.id, own.name
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

func idSet(claims []claim) map[string]bool {
	ids := make(map[string]bool, len(claims))
	for _, own := range claims {
		ids[own.id] = true
	}
	return ids
}
