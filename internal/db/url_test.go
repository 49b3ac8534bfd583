package db

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/towline/towline/internal/column"
)

func TestPasswordsNeedNoEscapes(t *testing.T) {
	for typed, want := range map[string]string{
		"p@ss/w:o?r#d": "p@ss/w:o?r#d", "100%": "100%", "a%40b": "a@b", "a+b c": "a+b c", "": "",
	} {
		config, err := parseURL("app:"+typed+"@[::1]/shop?tls=preferred", "")
		if err != nil || config.Passwd != want || config.User != "app" || config.Addr != "[::1]:3306" || config.DBName != "shop" {
			t.Errorf("%q: got %+v, %v", typed, config, err)
		}
	}
}

func TestPasswordFileWins(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("from file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := parseURL("app:typed@/shop?socket=/run/mysql.sock", file)
	if err != nil || config.Passwd != "from file" || config.Net != "unix" || config.TLS != nil {
		t.Fatalf("got %+v, %v", config, err)
	}
}

func TestRemoteHostsPreferTLS(t *testing.T) {
	config, err := parseURL("app@db.example/shop", "")
	if err != nil || config.TLS == nil || !config.AllowFallbackToPlaintext {
		t.Fatalf("got %+v, %v", config, err)
	}
}

func TestMistypedURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, url := range []string{
		"mysql://app:hunter2/shop", "mysql://app:hunter2@db", "mysql://app:hunter2@db:x/shop", "postgres://app:hunter2@db/shop",
		"app:hunter2@tcp(db:3306)/shop", "app:hunter2@db/shop", "mysql://app@db/shop?password=hunter2", "mysql://app@db/shop?tls=hunter2",
		"mysql:/app:hunter2@db/shop", "jdbc:mysql://db/shop?password=hunter2",
		"mysql:host=h;password=hunter2", "Server=h;Database=shop;Pwd=hunter2", "host=h dbname=shop password=hunter2",
		"DSN=shop;PWD=hunter2", "Driver={x};Secret=hunter2", "db:3306/shop", "db/shop?password=hunter2", "sqlite:shop.db",
		"out.parquet", "out.jsonl", "dir/OUT.CSV",
	} {
		if _, err := Open(Options{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestNamesSurviveTheirText(t *testing.T) {
	part := rapid.StringMatching("[a-cé.` ]{0,5}[a-c.`]")
	rapid.Check(t, func(t *rapid.T) {
		name := Name{Schema: rapid.OneOf(rapid.Just(""), part).Draw(t, "schema"), Table: part.Draw(t, "table")}
		if got, err := ParseName(name.String()); err != nil || got != name {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
	})
	for _, text := range []string{"", "a.", "a.b.c", "a\x00b", strings.Repeat("x", column.MaxName+1)} {
		if _, err := ParseName(text); err == nil {
			t.Errorf("%q was taken for a name", text)
		}
	}
}

func TestOrdinaryPathsAreSQLiteFiles(t *testing.T) {
	for _, path := range []string{
		"shop.db", "shop", `C:\data\shop.db`, "day=2026-01-01/a.sqlite", "./10:30.db", "sqlite://a.json",
	} {
		if !open(t, Options{URL: path}).IsSQLite() {
			t.Errorf("%s is taken for a server", path)
		}
	}
}
