package mysql

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/towline/towline/internal/db"
)

func TestPasswordsNeedNoEscapes(t *testing.T) {
	for typed, want := range map[string]string{
		"p@ss/w:o?r#d": "p@ss/w:o?r#d", "100%": "100%", "a%40b": "a@b", "a+b c": "a+b c", "": "",
	} {
		config, err := parseURL("app:"+typed+"@[::1]/shop?tls=preferred", false)
		if err != nil || config.Passwd != want || config.User != "app" || config.Addr != "[::1]:3306" ||
			config.DBName != "shop" {
			t.Errorf("%q: got %+v, %v", typed, config, err)
		}
	}
}

func TestPasswordFileWins(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("from file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if password, err := db.NewPasswordFile(file, "typed"); err != nil || password.Current() != "from file" {
		t.Fatal(err)
	}
}

func TestASocketNeedsNoTLS(t *testing.T) {
	config, err := parseURL("app:typed@/shop?socket=/run/mysql.sock", false)
	if err != nil || config.Net != "unix" || config.TLS != nil {
		t.Fatalf("got %+v, %v", config, err)
	}
}

func TestRemoteHostsPreferTLS(t *testing.T) {
	config, err := parseURL("app@db.example/shop", false)
	if err != nil || config.TLS == nil || !config.AllowFallbackToPlaintext {
		t.Fatalf("got %+v, %v", config, err)
	}
}
