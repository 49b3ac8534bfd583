package streamer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
)

// maxMovesNoted is how many moved files, and how many reused paths, a receipt names.
const maxMovesNoted = 3

// follow gives an append's files the watermarks that they had before they were rotated, compressed
// or moved, and makes a new source of each file that has taken the place of one. The ledger keeps
// that only once the run begins.
func (r *run) follow(ctx context.Context, opened *job.Opened) error {
	var heirs []*heir
	recipe := r.recipe()
	for i, in := range r.inputs {
		if !in.isFile() {
			continue
		}
		if err := r.checkRecipe(*in.stored, recipe); err != nil && !r.spec.Restart {
			return r.refusal(err)
		}
		err := r.verify(ctx, in)
		_, grown := errors.AsType[*source.GrownError](err)
		changed := errors.Is(err, source.ErrChanged)
		if err != nil && !changed && !errors.Is(err, errRecipe) {
			return err
		}
		if !in.complete {
			heirs = append(heirs, &heir{input: in, position: i, displaced: changed && !grown})
		}
	}
	if !opened.Others && !slices.ContainsFunc(heirs, func(f *heir) bool { return f.displaced }) {
		return nil
	}
	orphans, err := r.orphans(ctx, heirs)
	if err == nil {
		err = inherit(ctx, heirs, orphans)
	}
	if err != nil {
		return err
	}
	moved, err := r.movedAmong(heirs)
	if err != nil || len(moved) == 0 {
		return err
	}
	return r.reopen(ctx, moved, opened)
}

// orphans returns the watermarks that one of the files may inherit: those whose own files have
// changed, and those of files that the job does not name.
func (r *run) orphans(ctx context.Context, heirs []*heir) (orphans []estate, err error) {
	var search job.Search
	search.Folder, _ = filepath.Abs(".") // without them fewer old watermarks are placed
	search.Folder, _ = filepath.EvalSymlinks(search.Folder)
	for _, f := range heirs {
		if f.head = f.from.Head; f.displaced || f.head == "" {
			if f.head, err = files.Head(ctx, f.source); err != nil {
				return nil, err
			}
		}
		search.Heads = append(search.Heads, f.head)
		if f.displaced {
			orphans = append(orphans, estateOf(f))
		}
	}
	reply, err := r.call(ctx, protocol.Call{Search: &search})
	own := make(map[string]bool, len(r.inputs))
	for _, in := range r.inputs {
		own[in.name] = true
	}
	for _, mark := range reply.Found {
		if !own[mark.Source] {
			orphans = append(orphans, estate{mark: mark})
		}
	}
	return orphans, err
}

// movedAmong returns the files that are not the sources which the ledger has at their paths. It
// refuses a changed file that nothing shows to be another one, since it may have been edited.
func (r *run) movedAmong(heirs []*heir) ([]*heir, error) {
	// A log that is rotated twice between two runs passes its watermark on, unless that is empty.
	// The file in between was never seen, and what was in its place may be deleted by now.
	rotated := map[string]bool{}
	for _, f := range heirs {
		if f.successor != nil {
			rotated[files.Series(f.successor.id.Path)] = true
		}
	}
	for _, in := range r.inputs {
		if mark := in.stored.Watermark; mark.Done && mark.Records == 0 {
			rotated[in.id.Path] = true
		}
	}
	var moved []*heir
	for _, f := range heirs {
		switch {
		case f.inherits != "" && f.inherits != f.name, f.successor != nil:
			moved = append(moved, f)
		case !f.displaced || r.spec.Restart:
		case rotated[files.Series(f.id.Path)] && f.head != f.from.Head:
			moved = append(moved, f)
		default:
			const advice = "If it was rotated, name the rotated file too, or their folder"
			return nil, r.refusal(fmt.Errorf("%w\n%s", f.mismatch, advice))
		}
	}
	return moved, nil
}

// reopen opens the job again, with the moved files as the sources that they are.
func (r *run) reopen(ctx context.Context, moved []*heir, opened *job.Opened) error {
	open := r.openRequest()
	for _, f := range moved {
		open.Moves = append(open.Moves, job.Move{Source: f.position, From: f.inherits})
	}
	reply, err := r.call(ctx, protocol.Call{Open: &open})
	if err != nil {
		return err
	}
	*opened = reply.Opened
	var followed, reused []string
	for _, f := range moved {
		terminated := f.from.Terminated
		if err := f.adopt(opened.Sources[f.position]); err != nil {
			return err
		}
		if f.inherits != "" {
			f.from.Moved = f.name != f.id.Name
			followed = append(followed, fmt.Sprintf("%s was followed to %s", f.name, f.id.Name))
		} else {
			f.from.Terminated = terminated // the same program writes it
			reused = append(reused, fmt.Sprintf("%s is a new file at a used path, and goes by %s", f.id.Name, f.name))
		}
	}
	r.noteSome(followed, "followed")
	r.noteSome(reused, "new at used paths")
	return nil
}

func (r *run) noteSome(notes []string, what string) {
	if more := len(notes) - maxMovesNoted; more > 1 {
		notes = append(notes[:maxMovesNoted], fmt.Sprintf("%d more files were %s", more, what))
	}
	r.notes.add(notes...)
}
