package streamer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/moved"
)

// maxMovesNoted is how many moved files, and how many reused paths, a receipt names.
const maxMovesNoted = 3

// follow gives an append's files the watermarks that they had before they were rotated, compressed
// or moved, and makes a new source of each file that has taken the place of one. The ledger keeps
// that only once the run begins.
func (r *run) follow(ctx context.Context, opened *job.Opened) error {
	var candidates []*moved.File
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
			candidates = append(candidates, &moved.File{
				Source: in.source, Position: i, Name: in.name, Path: in.id.Path,
				Stored: in.stored.Watermark, KnownHead: in.from.Head, Displaced: changed && !grown,
			})
		}
	}
	if !opened.Others && !slices.ContainsFunc(candidates, func(f *moved.File) bool { return f.Displaced }) {
		return nil
	}
	search := func(search job.Search) ([]job.Watermark, error) { return r.otherFiles(ctx, search) }
	if err := moved.Match(ctx, candidates, search); err != nil {
		return err
	}
	var wereEmpty []string
	for _, in := range r.inputs {
		if mark := in.stored.Watermark; mark.Done && mark.Records == 0 {
			wereEmpty = append(wereEmpty, in.id.Path)
		}
	}
	found, edited := moved.Among(candidates, wereEmpty, r.spec.Restart)
	if edited != nil {
		const advice = "If it was rotated, name the rotated file too, or their folder"
		return r.refusal(fmt.Errorf("%w\n%s", r.inputs[edited.Position].mismatch, advice))
	}
	if len(found) == 0 {
		return nil
	}
	return r.reopen(ctx, found, opened)
}

// otherFiles is the run's moved.Search.
func (r *run) otherFiles(ctx context.Context, search job.Search) ([]job.Watermark, error) {
	reply, err := r.call(ctx, protocol.Call{Search: &search})
	own := make(map[string]bool, len(r.inputs))
	for _, in := range r.inputs {
		own[in.name] = true
	}
	return slices.DeleteFunc(reply.Found, func(mark job.Watermark) bool { return own[mark.Source] }), err
}

// reopen opens the job again, with the moved files as the sources that they are.
func (r *run) reopen(ctx context.Context, found []*moved.File, opened *job.Opened) error {
	open := r.openRequest()
	for _, f := range found {
		open.Moves = append(open.Moves, job.Move{Source: f.Position, From: f.From})
	}
	reply, err := r.call(ctx, protocol.Call{Open: &open})
	if err != nil {
		return err
	}
	*opened = reply.Opened
	var followed, reused []string
	for _, f := range found {
		in := r.inputs[f.Position]
		terminated := in.from.Terminated
		if err := in.adopt(opened.Sources[f.Position]); err != nil {
			return err
		}
		if f.From != "" {
			in.from.Moved = in.name != in.id.Name
			followed = append(followed, in.name+" was followed to "+in.id.Name)
		} else {
			in.from.Terminated = terminated // the same program writes it
			reused = append(reused, in.id.Name+" is a new file at a used path, and goes by "+in.name)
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
