//go:build unix

package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/testkit"
)

const clients = 60

// nightRows is a night's feeds: each client's copy of one price file, with 2%
// changed, into its part of one table.
func nightRows(b *bench) []row {
	yesterday := products("night", b.scaled(400_000))
	tonight := repriced(yesterday, 50)
	all := forEachClient(tonight)
	night := once(&side{name: fmt.Sprint(clients, " feeds, 2% changed"), run: func(r *trial) {
		db := r.empty(all)
		r.copyToClients(loaded(yesterday)(r), db)
		input := r.feed(tonight)
		feeds := r.file("feeds.yaml", func(w *bufio.Writer) {
			put(w, "defaults: {schedule: '0 2 * * *', table: products, key: sku, source: ", input, "}\nfeeds:\n")
			for client := range clients {
				put(w, fmt.Sprintf("  client-%d: {scope: {client: %[1]d}}\n", client))
			}
		})
		r.time("streamer", "serve", feeds, "--once", "--db", db.URL)
		r.verify(db, all)
	}})
	return []row{
		absolute("night", night, seconds, "%.1f s", atMost(60)),
		absolute("night-memory", night, megabytes, "%.0f MB", atMost(300)),
	}
}

// forEachClient returns d's rows once for each client, under a client column.
func forEachClient(d dataset) dataset {
	product, last := d.row, []string(nil)
	d.name += "-clients"
	d.columns = append([]column{{"client", "INT"}}, d.columns...)
	d.key = "client, " + d.key
	d.count *= clients
	d.row = func(i int) []string {
		if i%clients == 0 { // rows are asked for in order
			last = product(i / clients)
		}
		return append([]string{strconv.Itoa(i % clients)}, last...)
	}
	return d
}

// copyToClients fills the shared table. This is not timed, so it does without
// the logs; turning the redo log back on writes every page out.
func (r *trial) copyToClients(from, to testkit.Database) {
	r.server.Root.Run(r, "ALTER INSTANCE DISABLE INNODB REDO_LOG")
	defer r.server.Root.Run(r, "ALTER INSTANCE ENABLE INNODB REDO_LOG")
	unlogged, err := sql.Open("mysql",
		dataSource(r.server.Addr, to.Name)+"&sql_log_bin=0&transaction_isolation=%27READ-COMMITTED%27")
	must(r, err)
	defer unlogged.Close()
	var group errgroup.Group
	group.SetLimit(2)
	for client := range clients {
		group.Go(func() error {
			_, err := unlogged.Exec("INSERT INTO products SELECT ?, p.* FROM "+from.Name+".products p", client)
			return err
		})
	}
	must(r, group.Wait())
}
