package ledger

import "testing"

// A writer that was cut off may repeat an Open on the server that a failover promotes. The run is
// then open there, while its streamer goes by the watermark that the old server gave.
func TestARunCannotBeginPastWhatTheLedgerHas(t *testing.T) {
	eachDialect(t, func(b bench) {
		earlier := b.start(appending, "a").write("a", "a=1")
		replicated := b.sql.Value(b, "SELECT watermark FROM towline_sources")
		earlier.write("a", "b=2")
		a := b.open(appending, "a")
		begin := a.request(false)

		b.sql.Run(b, "DELETE FROM t WHERE k = 'b'", "UPDATE towline_sources SET watermark = '"+replicated+"'")
		b.fails(b.Begin(b.Context(), a.run, begin), "run the same command again")
		b.equal(b.open(appending, "a").marks(), []int64{1})
	})
}
