package streamer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

const (
	// pollWriters is how long the first writer to answer waits for any that point elsewhere.
	pollWriters = 150 * time.Millisecond
	// doubtFor is how long a job waits to learn which database a writer cannot reach. It outlasts a
	// server's restart.
	doubtFor = time.Minute
	// staleFor is how long a writer may go on giving the identity that its server had before a restart or a
	// failover. It outlasts a heartbeat and a ping that gets no answer.
	staleFor = 8 * time.Second
	// writerSilence is how long a writer may be silent before a call goes to another.
	writerSilence = 4 * time.Second
	// movedFor is how long a run waits for a writer while another server answers at its database's
	// address. A writer takes less to find out that the new server has the run.
	movedFor = 6 * time.Second
	// shownRejects is how many rejects the status holds.
	shownRejects = 10
)

// writers is what the streamer knows of the writers, which make the ledger's calls for it.
type writers struct {
	own      bool   // the job's database is that of this process's writers
	name     string // else --database, if given
	database string // the identity of the database, once it is chosen

	latest  map[string]heardWriter
	first   time.Time // when a fitting writer was first heard
	doubt   []string  // the identities heard, while writers may or may not have the same database
	doubted time.Time // since when those are the ones
	moved   time.Time // since when the only writers are at a server that has replaced the job's
	routes  map[route]bool
	rejects map[string][]job.Reject
	callee  string
}

// route is a database's identity, and a label under which some writer has reached it.
type route struct{ database, label string }

type heardWriter struct {
	*protocol.WriterRequest
	at time.Time
}

func (w *writers) hear(r *protocol.WriterRequest) {
	if w.latest == nil {
		w.latest, w.routes, w.rejects = map[string]heardWriter{}, map[route]bool{}, map[string][]job.Reject{}
	}
	w.routes[route{r.Database, r.Label}] = true
	if known, ok := w.latest[r.Member]; !ok || r.Seq > known.Seq {
		w.latest[r.Member] = heardWriter{r, time.Now()}
	}
	if len(r.Rejects) > 0 {
		w.rejects[r.Member] = r.Rejects
	}
}

// checkMoved deals with a server of another identity at the job's address, as after a failover or a
// restart of PostgreSQL. Until the run is set up, writers cannot look for it there: it goes on with
// that server, whose ledger says if it lacks anything. After that, it ends a run that the server has
// lost altogether. Writers take it for another database's, so none would come to find its batch missing.
func (w *writers) checkMoved(r *protocol.WriterRequest, setUp bool) error {
	switch {
	case w.database == "" || w.fits(heardWriter{WriterRequest: r}):
		w.moved = time.Time{}
	case r.Database == "" || r.Stall != "" || !w.routes[route{w.database, r.Label}] || len(w.present()) > 0:
	case !setUp:
		w.database = r.Database
	case w.moved.IsZero():
		w.moved = time.Now()
	case time.Since(w.moved) > movedFor:
		return fmt.Errorf("another server now answers at %s, as after a failover, "+
			"and may have lost commits of this run; run the same command again to go on from what it has", r.Label)
	}
	return nil
}

// latestRejects returns each writer's latest rejects, in the order of their places.
func (w *writers) latestRejects() []job.Reject {
	rejects := slices.Concat(slices.Collect(maps.Values(w.rejects))...)
	slices.SortFunc(rejects, func(a, b job.Reject) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Line, b.Line))
	})
	return rejects[max(len(rejects)-shownRejects, 0):]
}

// present returns the writers that are alive and could be this job's, in a stable order.
func (w *writers) present() (present []heardWriter) {
	for _, member := range slices.Sorted(maps.Keys(w.latest)) {
		if r := w.latest[member]; time.Since(r.at) < writerSilence && !r.Leaving && w.fits(r) {
			present = append(present, r)
		}
	}
	return present
}

func (w *writers) fits(r heardWriter) bool {
	switch {
	case w.database != "":
		return r.Database == w.database || !r.Away
	case w.own:
		return r.Own
	default:
		return w.name == "" || r.Label == w.name || strings.HasSuffix(r.Label, "/"+w.name)
	}
}

// choose settles the job's database once writers have answered. It never guesses between two.
func (w *writers) choose() error {
	present := w.present()
	labels := map[string]string{} // by identity
	for _, r := range present {
		if w.own && r.Stall != "" {
			return errors.New(r.Detail)
		}
		if r.Database != "" && r.Stall == "" {
			labels[r.Database] = r.Label
		}
	}
	// What a writer reached before it was cut off may since have failed over to what others reach.
	connected := func(r heardWriter) bool { return r.Database != "" && r.Stall == "" }
	for i, r := range present {
		switch {
		case r.Database == "" || labels[r.Database] != "":
		case slices.ContainsFunc(present, connected):
			present[i].WriterRequest = &protocol.WriterRequest{Label: r.Label, Stall: r.Stall}
		default:
			labels[r.Database] = r.Label
		}
	}
	// A database that is down may be the job's, and is known only by its label.
	known := slices.Collect(maps.Values(labels))
	for _, r := range present {
		reached := func(other heardWriter) bool { return other.Database != "" && other.Label == r.Label }
		switch {
		case r.Database != "" || slices.ContainsFunc(present, reached) || slices.Contains(known, r.Label):
		case r.Stall == "":
			return nil // it is still connecting
		default:
			known = append(known, r.Label)
		}
	}
	if len(known) > 1 {
		// One of the same name may be the same one by another route, which shows once each writer has asked it anew.
		otherName := func(label string) bool { return path.Base(label) != path.Base(known[0]) }
		if !slices.ContainsFunc(known, otherName) && w.waitsOut(slices.Sorted(maps.Keys(labels))) {
			return nil
		}
		return job.Usagef("the writers point at several databases (%s); pick one with --database, or give --db",
			strings.Join(slices.Sorted(slices.Values(known)), ", "))
	}
	for database := range labels {
		if w.first.IsZero() {
			w.first = time.Now()
		}
		if w.own || time.Since(w.first) >= pollWriters {
			w.database = database
		}
	}
	return nil
}

// waitsOut reports whether writers that give these identities may still come to agree.
func (w *writers) waitsOut(identities []string) bool {
	if w.doubted.IsZero() || !slices.Equal(identities, w.doubt) {
		w.doubt, w.doubted = identities, time.Now()
	}
	if len(identities) > 1 {
		return time.Since(w.doubted) < staleFor
	}
	return time.Since(w.doubted) < doubtFor
}

// pick returns the writer for a call: the last one while it can write, or else any that can.
func (w *writers) pick() string {
	able := slices.DeleteFunc(w.present(), func(r heardWriter) bool { return r.Stall == job.OnTarget })
	if len(able) > 0 && !slices.ContainsFunc(able, func(r heardWriter) bool { return r.Member == w.callee }) {
		w.callee = able[0].Member
	}
	return w.callee
}

// chooseDatabase waits for a writer.
func (c *coordinator) chooseDatabase(ctx context.Context) (refusal error) {
	if err := c.await(ctx, func() bool {
		refusal = c.writers.choose()
		return refusal != nil || c.writers.database != ""
	}); err != nil {
		return err
	}
	return refusal
}
