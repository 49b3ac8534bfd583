package streamer

import (
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

func TestAWriterThatIsCutOffMayHaveTheSameDatabase(t *testing.T) {
	besideOneAt := func(label string) *writers {
		w := &writers{first: time.Now().Add(-pollWriters)}
		w.hear(&protocol.WriterRequest{Request: protocol.Request{Member: "near"}, Label: "db/shop", Database: "one"})
		w.hear(&protocol.WriterRequest{Request: protocol.Request{Member: "far"}, Label: label, Stall: job.OnTarget})
		return w
	}
	w := besideOneAt("proxy/shop")
	if err := w.choose(); err != nil || w.database != "" {
		t.Fatalf("want a wait, got %q and %v", w.database, err)
	}
	w.hear(&protocol.WriterRequest{Request: protocol.Request{Member: "far", Seq: 1}, Label: "proxy/shop",
		Database: "one"})
	if err := w.choose(); err != nil || w.database != "one" {
		t.Fatalf("want the one database, got %q and %v", w.database, err)
	}

	w = besideOneAt("db/shop")
	w.hear(&protocol.WriterRequest{Request: protocol.Request{Member: "far", Seq: 1}, Label: "db/shop",
		Database: "failed", Stall: job.OnTarget})
	if err := w.choose(); err != nil || w.database != "one" {
		t.Fatalf("want the database that took over, got %q and %v", w.database, err)
	}

	w = besideOneAt("proxy/shop")
	if w.doubt, w.doubted = []string{"one"}, time.Now().Add(-doubtFor); w.choose() == nil {
		t.Fatal("the wait has no end")
	}
	if besideOneAt("db/other").choose() == nil {
		t.Fatal("a database of another name was not refused")
	}
}

func TestWritersThatAskedBeforeAndAfterARestartHaveOneDatabase(t *testing.T) {
	tell := func(w *writers, member, identity string) {
		r := &protocol.WriterRequest{Request: protocol.Request{Member: member}, Label: member + "/shop"}
		if r.Database = identity; w.latest[member].WriterRequest != nil {
			r.Seq = 1
		}
		w.hear(r)
	}
	disagreeing := func() *writers {
		w := &writers{first: time.Now().Add(-pollWriters)}
		tell(w, "early", "before")
		tell(w, "late", "after")
		if err := w.choose(); err != nil || w.database != "" {
			t.Fatalf("want a wait, got %q and %v", w.database, err)
		}
		return w
	}
	w := disagreeing()
	if tell(w, "early", "after"); w.choose() != nil || w.database != "after" {
		t.Errorf("want the restarted server, got %q", w.database)
	}
	w = disagreeing()
	if w.doubted = time.Now().Add(-staleFor); w.choose() == nil {
		t.Error("two servers with a database of one name were not refused")
	}
}

func TestARunThatIsNotSetUpFollowsItsServerThroughARestart(t *testing.T) {
	restarted := func(label string, setUp bool) *writers {
		w := &writers{own: true, database: "before"}
		w.hear(&protocol.WriterRequest{Request: protocol.Request{Member: "own", Away: true}, Label: "db/shop",
			Database: "before"})
		after := &protocol.WriterRequest{Request: protocol.Request{Member: "own", Away: true, Seq: 1}, Label: label,
			Database: "after"}
		w.hear(after)
		if err := w.checkMoved(after, setUp); err != nil {
			t.Fatal(err)
		}
		return w
	}
	if got := restarted("db/shop", false).pick(); got != "own" {
		t.Errorf("want the writer of the restarted server, got %q", got)
	}
	if got := restarted("db/shop", true).pick(); got != "" {
		t.Errorf("a run that is set up took %q, which has not found it", got)
	}
	if got := restarted("other/shop", false).pick(); got != "" {
		t.Errorf("took %q, which is at another address", got)
	}
}
