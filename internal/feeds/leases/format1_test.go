package leases

import (
	"os"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/testkit"
)

func TestTheFeedsOfTheFirstReleaseAreListed(t *testing.T) {
	dump, err := os.ReadFile("../../ledger/testdata/format1.sql")
	if err != nil {
		t.Fatal(err)
	}
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, strings.Split(strings.TrimSuffix(string(dump), ";\n"), ";\n")...)
		database, err := dialects.Open(db.Options{URL: d.URL})
		if err != nil {
			t.Fatal(err)
		}
		defer database.Close()
		feeds, err := New(database).Feeds(t.Context())
		if err != nil || feeds[0].Name != "nightly" || feeds[0].Failures != 1 ||
			feeds[0].History[0].Error != "no such file" {
			t.Fatalf("got %+v, %v", feeds, err)
		}
	})
}
