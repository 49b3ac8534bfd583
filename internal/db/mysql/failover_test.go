package mysql

import (
	"testing"

	"github.com/towline/towline/internal/db"

	"github.com/towline/towline/internal/testkit"
)

func TestNoReadGoesToAFormerPrimary(t *testing.T) {
	t.Parallel()
	former, next := testkit.StartServer(t, testkit.MariaDB), testkit.StartServer(t, testkit.MariaDB)
	router := testkit.NewProxy(t, former.URL+"mysql")
	database := open(t, db.Options{URL: router.URL})
	older := begin(t, database, "DO 1")

	former.Root.Run(t, "SET GLOBAL read_only = 1")
	if _, err := database.Ask(t.Context()); err != nil {
		t.Fatal(err)
	}
	router.Redirect(next.Addr)
	begin(t, database, "DO 1")
	if err := older.Commit(); err != nil {
		t.Fatal(err)
	}
	for name, q := range map[string]db.Querier{"outside a transaction": database,
		"in one": begin(t, database, "DO 1")} {
		var port string
		err := q.QueryRowContext(t.Context(), "SELECT @@port").Scan(&port)
		if err != nil || port != next.Root.Value(t, "SELECT @@port") {
			t.Errorf("a read %s went to the port %s: %v", name, port, err)
		}
	}
}
