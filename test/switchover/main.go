//go:build unix

// Switchover loads a file into a real Group Replication pair while its primary is switched and then stopped, and
// fails unless each record lands once. It takes too long for the test suite.
package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

func main() {
	kind := flag.String("db", testkit.MySQL, "mysql, or mysql-insert")
	records := flag.Int("records", 1_500_000, "enough to keep the job busy until the last change")
	flag.Parse()
	testkit.Main(func(t testkit.TB) {
		a, b := startMember(t, *kind), startMember(t, *kind)
		join(t, a, a, true)
		join(t, b, a, false)
		loadThroughChanges(t, a, b, *records)
		loadTooMuchAtOnce(t, b)
	})
}

func startMember(t testkit.TB, kind string) *testkit.Server {
	return testkit.StartServer(t, kind, "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--performance-schema=1",
		"--report-host=127.0.0.1", "--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF",
		"--group-replication-group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa",
		"--group-replication-communication-stack=MYSQL", // the other listens on every interface
		"--disabled-storage-engines=MyISAM,BLACKHOLE,FEDERATED,ARCHIVE,MEMORY")
}

func join(t testkit.TB, s, seed *testkit.Server, first bool) {
	s.Root.Run(t,
		fmt.Sprintf("SET GLOBAL group_replication_local_address = '%s'", s.Addr),
		fmt.Sprintf("SET GLOBAL group_replication_group_seeds = '%s'", seed.Addr),
		fmt.Sprintf("SET GLOBAL group_replication_bootstrap_group = %t", first),
		"START GROUP_REPLICATION USER = 'root'",
		"SET GLOBAL group_replication_bootstrap_group = OFF")
	s.WaitUntil("the member to be online", func() bool {
		const state = "SELECT MEMBER_STATE FROM performance_schema.replication_group_members WHERE MEMBER_ID = " +
			"@@server_uuid"
		return s.Root.Value(t, state) == "ONLINE"
	})
}

// loadThroughChanges runs an append into a table that it creates with no key. As a router would, a proxy sends new
// connections to the primary; it leaves the open ones where they are.
func loadThroughChanges(t testkit.TB, a, b *testkit.Server, records int) {
	db, shell := a.NewDatabase(t), testkit.NewShell(t)
	shell.Write("t.csv", numbers(records))
	router := testkit.NewProxy(t, db.URL)
	job := shell.Start("streamer", "run", "t.csv", "--db", router.URL, "--json")
	awaitRows := func(on *testkit.Server) {
		landed := func() (rows int) {
			_ = on.Root.QueryRow("SELECT MAX(n) FROM " + db.Name + ".t").Scan(&rows) // it may be missing or empty
			return rows
		}
		before := landed()
		job.WaitUntil("more rows to land", func() bool { return landed() > before })
	}
	switchTo := func(from, to *testkit.Server) {
		uuid := to.Root.Value(t, "SELECT @@server_uuid")
		fmt.Println(from.Root.Value(t, fmt.Sprintf("SELECT group_replication_set_as_primary('%s', 2)", uuid)))
		router.Redirect(to.Addr)
		awaitRows(to)
	}
	awaitRows(a)
	switchTo(a, b)
	switchTo(b, a)
	if !job.Running() {
		t.Fatalf("the job ended too soon; raise --records: %s", job)
	}
	a.Root.Run(t, "STOP GROUP_REPLICATION")
	fmt.Println("Stopped the primary")
	router.Redirect(b.Addr)

	receipt := job.Expect(0).Receipt()
	got := b.Open(t, db.Name).Value(t, "SELECT CONCAT_WS(' ', COUNT(*), COUNT(DISTINCT n), MAX(n)) FROM t")
	if want := fmt.Sprint(records, records, records); got != want || receipt.Written != int64(records) {
		t.Fatalf("rows, distinct rows and the highest are %s, want %s: %s", got, want, job)
	}
	fmt.Printf("%d records landed once in %.0f s. The servers had answered:\n", records, receipt.Seconds)
	for _, s := range []*testkit.Server{a, b} {
		fmt.Println(s.Root.Rows(t, `SELECT ERROR_NUMBER, ERROR_NAME, SUM_ERROR_RAISED
			FROM performance_schema.events_errors_summary_global_by_error
			WHERE SUM_ERROR_RAISED > 0 AND ERROR_NUMBER IN (1290, 3098, 3100, 3101, 4094)`))
	}
}

// loadTooMuchAtOnce checks that the error which a stopping primary gives is not waited out when it means another thing.
func loadTooMuchAtOnce(t testkit.TB, primary *testkit.Server) {
	db, shell := primary.NewDatabase(t), testkit.NewShell(t)
	primary.Root.Run(t, "SET GLOBAL group_replication_transaction_size_limit = 20000")
	shell.Write("t.csv", "text\n"+strings.Repeat(strings.Repeat("x", 1000)+"\n", 100))
	job := shell.Run("streamer", "run", "t.csv", "--db", db.URL, "--json").Expect(1)
	if !strings.Contains(job.Output(), "group_replication_transaction_size_limit") {
		t.Fatalf("the limit is not named: %s", job)
	}
	receipt := job.Receipt()
	fmt.Printf("A batch that is too large failed its job after %.0f s: %s\n", receipt.Seconds, receipt.Error)
}

func numbers(count int) string {
	var text strings.Builder
	text.WriteString("n,name\n")
	for n := 1; n <= count; n++ {
		fmt.Fprintf(&text, "%d,name %d\n", n, n)
	}
	return text.String()
}
