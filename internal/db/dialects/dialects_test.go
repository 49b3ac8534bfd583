package dialects

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
)

func TestMistypedURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, url := range []string{
		"mysql://app:hunter2/shop", "mysql://app:hunter2@db", "mysql://app:hunter2@db:x/shop",
		"postgres://app:hunter2/shop", "oracle://app:hunter2@db/shop",
		"app:hunter2@tcp(db:3306)/shop", "app:hunter2@db/shop", "mysql://app@db/shop?password=hunter2",
		"mysql://app@db/shop?tls=hunter2",
		"mysql:/app:hunter2@db/shop", "jdbc:mysql://db/shop?password=hunter2",
		"mysql:host=h;password=hunter2", "Server=h;Database=shop;Pwd=hunter2", "host=h dbname=shop password=hunter2",
		"DSN=shop;PWD=hunter2", "Driver={x};Secret=hunter2", "db:3306/shop",
		"db/shop?password=hunter2", "sqlite:shop.db",
		"out.parquet", "out.jsonl", "dir/OUT.CSV",
	} {
		if _, err := Open(db.Options{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestOrdinaryPathsAreSQLiteFiles(t *testing.T) {
	for _, path := range []string{
		"shop.db", "shop", `C:\data\shop.db`, "day=2026-01-01/a.sqlite", "./10:30.db", "sqlite://a.json",
	} {
		database, err := Open(db.Options{URL: path})
		if err != nil || database.File() == "" || Path(path) == "" {
			t.Fatalf("%s is taken for a server: %v", path, err)
		}
		if err := database.Close(); err != nil {
			t.Error(err)
		}
	}
}
