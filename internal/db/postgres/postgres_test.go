//go:build unix

package postgres

import (
	"context"
	"database/sql/driver"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

// ask returns the one value of a query at a URL, or the error's text.
func ask(t *testing.T, address, query string) string {
	t.Helper()
	var value string
	database, err := Open(strings.TrimPrefix(address, "postgres://"), db.Options{})
	if err == nil {
		defer database.Close()
		err = database.QueryRowContext(t.Context(), query).Scan(&value)
	}
	if err != nil {
		return err.Error()
	}
	return value
}

func TestPlaceholdersPassByQuotesAndComments(t *testing.T) {
	const query = `SELECT ?, '?''?', E'\'?', "?", $$?$$, $a$?$a$, j ?? 'k', j ??| ?||?/* ? */ -- ?`
	const want = `SELECT $1 , '?''?', E'\'?', "?", $$?$$, $a$?$a$, j ? 'k', j ?| $2 ||$3 /* ? */ -- ?`
	if got := new(dialect).Placeholders(query); got != want {
		t.Errorf("got %s", got)
	}
}

func TestLoginsWorkAsInLibpq(t *testing.T) {
	const password, who = "p@ss/w:rd?#%", "SELECT current_user || ' in ' || current_schema()"
	d := testkit.NewDatabase(t, testkit.Postgres)
	address, _ := url.Parse(d.URL)
	user, place := d.Name, "@"+address.Host+"/"+d.Name
	d.Run(t, "CREATE USER "+user+" PASSWORD '"+password+"'", `CREATE SCHEMA "Other"`,
		`GRANT USAGE ON SCHEMA "Other", `+d.Name+" TO "+user)
	defer d.Run(t, "DROP OWNED BY "+user, "DROP USER "+user)
	passfile := filepath.Join(t.TempDir(), "pgpass")
	line := address.Host + ":*:" + user + ":" + strings.ReplaceAll(password, ":", `\:`)
	if err := os.WriteFile(passfile, []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	account, usual, other := user+":"+password, user+" in "+d.Name, user+" in Other"
	for _, c := range []struct{ url, variables, want string }{
		{account + place, "", usual},
		{url.UserPassword(user, password).String() + place, "", usual},
		{user + place, "PGPASSWORD=" + password, usual},
		{user + place, "PGPASSFILE=" + passfile, usual},
		{"", "PGHOST=127.0.0.1 PGPORT=" + address.Port() + " PGUSER=root PGDATABASE=" + d.Name, "root in " + d.Name},
		{account + place + "?schema=Other&pgbouncer=true", "", other},
		{account + place + "?search_path=%22Other%22", "", other},
		{account + place + "?currentSchema=%22Other%22&keepalives_idle=30", "", other},
		{account + place + "?tls=true", "", "sslmode is the one"},
		{account + place, `PGOPTIONS=-csearch_path="Other"`, other},
		{account + "@" + testkit.FreeAddress(t) + "," + place[1:], "", usual},
		{account + "x" + place, "", "check the user and the password"},
		{account + place + "x", "", "CREATE DATABASE"},
		{account + place + "?sslmode=require", "", "refused TLS"},
		{account + place + "?sslmode=" + url.QueryEscape(password), "", "libpq does not take"},
		{account + "@" + testkit.FreeAddress(t), "", "that the server is running"},
	} {
		t.Run("", func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			got := ask(t, c.url, who)
			if !strings.Contains(got, c.want) || strings.Contains(got, "w:rd") || strings.Contains(got, "\n") {
				t.Errorf("%s with %q: got %q, want %q", c.url, c.variables, got, c.want)
			}
		})
	}
}

func TestSSLModes(t *testing.T) {
	server := testkit.StartServer(t, testkit.Postgres)
	cert, key := testkit.Certificate(t)
	other, _ := testkit.Certificate(t)
	server.UseTLS(t, cert, key)
	const encrypted = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	for options, want := range map[string]string{
		"": "true", "sslmode=disable": "false", "sslmode=require": "true", "host=" + server.Socket: "false",
		"sslmode=verify-full&sslrootcert=" + cert:  "true",
		"sslmode=verify-full&sslrootcert=" + other: "sslrootcert=FILE",
		"sslmode=verify-full&sslrootcert=gone.pem": "gone.pem",
	} {
		if got := ask(t, server.URL+"postgres?"+options, encrypted); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
}

// No timeout of the server's ends a COPY whose client has stopped sending.
func TestAWriterThatFreezesInAnUploadIsEvicted(t *testing.T) {
	d := testkit.NewDatabase(t, testkit.Postgres)
	d.Run(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	database, err := Open(strings.TrimPrefix(d.URL, "postgres://"), db.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	const lock = "UPDATE t SET id = 1"
	frozen, err := database.Begin(t.Context())
	if err == nil {
		defer frozen.Rollback()
		_, err = frozen.ExecContext(t.Context(), lock)
	}
	if err != nil {
		t.Fatal(err)
	}
	upload, sender := io.Pipe()
	ended := make(chan error)
	go func() {
		ended <- frozen.Raw(t.Context(), func(raw driver.Conn) error {
			_, err := raw.(*conn).pg.CopyFrom(context.Background(), upload, "COPY t FROM STDIN")
			return err
		})
	}()
	err = database.Transact(t.Context(), func(tx *db.Tx) error {
		_, err := tx.ExecContext(t.Context(), lock)
		return err
	})
	if _ = sender.Close(); err != nil || <-ended == nil {
		t.Errorf("the frozen writer lives on: %v", err)
	}
}

func TestACommitAfterAnErrorFails(t *testing.T) {
	database, err := Open(strings.TrimPrefix(testkit.NewDatabase(t, testkit.Postgres).URL, "postgres://"), db.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	err = database.Transact(t.Context(), func(tx *db.Tx) error {
		_, _ = tx.ExecContext(t.Context(), "SELECT 1/0")
		return nil
	})
	if err == nil {
		t.Error("a rollback passed for a commit")
	}
}
