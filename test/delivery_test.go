package test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// deliver writes a file that was last modified some time ago.
func deliver(t *testing.T, path, content string, age time.Duration) {
	t.Helper()
	err := os.WriteFile(path, []byte(content), 0o600)
	if err == nil {
		err = os.Chtimes(path, time.Time{}, time.Now().Add(-age))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestNewestFileOfAGlob(t *testing.T) {
	t.Parallel()
	server := testkit.StartFTP(t, "ssl_enable=YES")
	deliver(t, filepath.Join(server.Home, "prices_a.csv"), "sku,qty\nA1,2\n", 2*time.Hour)
	deliver(t, filepath.Join(server.Home, "prices_b.csv"), "sku,qty\nA1,1\nB2,1\n", 50*time.Hour)
	for name, glob := range map[string]string{
		"on disk": filepath.Join(server.Home, "prices_*.csv"), "over FTPS": server.URL("ftps", "prices_*.csv"),
	} {
		t.Run(name, func(t *testing.T) {
			d := sqliteDesk(t)
			d.Env = append(d.Env, "SSL_CERT_FILE="+server.Cert)
			job := glob + " --table t --key sku "
			p := d.refuse(1, words(job+"--max-age 36h"), "prices_b.csv: the source is stale", ", 50h",
				"--max-age is 36h")
			mustNotSay(t, p, server.Password)
			d.refuse(1, words(job+"--newest --max-age 90m"), "prices_a.csv: the source is stale")
			d.run(0, words(job+"--newest --max-age 36h")...)
			d.expect("SELECT * FROM t", "A1|2")
		})
	}
}

func TestAgeOfADownload(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var modified time.Time
		if r.URL.Path == "/dated.csv" {
			modified = time.Now().Add(-3 * time.Hour)
		}
		http.ServeContent(w, r, "", modified, strings.NewReader("sku,qty\nA1,2\n"))
	}))
	defer server.Close()
	d := sqliteDesk(t)
	d.refuse(1, words(server.URL+"/dated.csv --table t --max-age 2h"), "the source is stale")
	d.refuse(1, words(server.URL+"/undated.csv --table t --max-age 4h"), "nothing tells when")
	d.refuse(1, words("- --table t --max-age 4h"), "nothing tells when")
	d.refuse(2, words("gs://lake/a.csv --table t"), "gs://", "not one of http")
	d.run(0, words(server.URL+"/dated.csv --table t --max-age 4h")...)
	d.expect("SELECT * FROM t", "A1|2")
}

// s3Desk is a desk whose programs reach a server.
func s3Desk(t *testing.T, server *testkit.S3) *desk {
	d := sqliteDesk(t)
	for name, value := range server.Env() {
		d.Env = append(d.Env, name+"="+value)
	}
	return d
}

func TestLoadsFromS3(t *testing.T) {
	t.Parallel()
	server := testkit.StartS3(t)
	t.Run("Parquet resumes", func(t *testing.T) {
		server.Put(t, "parts/0.parquet", []byte(shipments(t, 0, 1000)))
		server.Put(t, "parts/1.parquet", []byte(shipments(t, 1000, 2000)))
		resumeShipments(t, s3Desk(t, server), "s3://lake/parts/*.parquet")
	})
	t.Run("an append takes the new objects", func(t *testing.T) {
		d := s3Desk(t, server)
		server.Put(t, "in/ann@shop.csv", []byte("sku,qty\nA1,1\n"))
		server.Put(t, "in/_SUCCESS", []byte("{}"))
		mustSay(t, d.start(words("s3://lake/in/ --table t")...).Expect(0), "s3://lake/in/ann@shop.csv")
		server.Put(t, "in/bob.csv", []byte("qty,sku\n2,B2\n"))
		d.run(0, words("s3://lake/in/*.csv --table t --max-age 1h")...)
		d.expect("SELECT * FROM t ORDER BY sku", "A1|1", "B2|2")
		d.refuse(1, words("s3://lake/in/*.xml --table t"), "s3://lake/in/*.xml: found no file")
	})
}
