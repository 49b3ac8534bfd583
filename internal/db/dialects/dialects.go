// Package dialects lists the kinds of database, and opens one by its URL. Only it may import a dialect.
package dialects

import (
	"regexp"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/mysql"
	"github.com/towline/towline/internal/db/postgres"
	"github.com/towline/towline/internal/db/sqlite"
	"github.com/towline/towline/internal/job"
)

// schemes holds the function that opens what follows each scheme's ://.
var schemes = map[string]func(address string, o db.Options) (*db.DB, error){
	"mysql":      mysql.Open,
	"mariadb":    mysql.Open,
	"postgres":   postgres.Open,
	"postgresql": postgres.Open,
	fileScheme:   sqlite.Open,
}

const urlForms = mysql.URLForm + ", " + postgres.URLForm

// fileScheme is that of a URL which has none.
const fileScheme = "sqlite"

var (
	// connectionString matches how other programs name a server: user:password@host, mysql:host=h, Server=h;Pwd=p and
	// host=h password=p. It may hold a password, so it must not be taken for a file's name and printed.
	connectionString = regexp.MustCompile(`(?i)^[^/\\:]{2,}:.*@|@(tcp|unix)\(|^[\w.+-]{2,}:|^[^/\\]*=.*;|` +
		`(^|[\s;?&])(host|server|data source|user|uid|password|passwd|pwd|dbname|database)\s*=`)
	// dataFile matches the names of files whose format is not SQLite's.
	dataFile = regexp.MustCompile(
		`(?i)\.(csv|tsv|txt|json|jsonl|ndjson|xml|ya?ml|xlsx?|parquet|avro|orc|arrow|feather|duckdb|sql|gz|zst|zip)$`)
)

// Open checks the options and returns their database. It does not connect, since the server may start later.
func Open(o db.Options) (*db.DB, error) {
	scheme, address, found := strings.Cut(o.URL, "://")
	switch open := schemes[strings.ToLower(scheme)]; {
	case found && open != nil:
		return open(address, o)
	case found, o.URL == "", connectionString.MatchString(o.URL):
		return nil, job.Usagef("a database is %s, or the path of an SQLite file", urlForms)
	case dataFile.MatchString(o.URL):
		return nil, job.Usagef("a name that ends in %s is no database: write %s, "+
			"or the path of an SQLite file such as out.db", dataFile.FindString(o.URL), urlForms)
	}
	return schemes[fileScheme](o.URL, o)
}

// Path returns the file that a URL names, or "" if it names a server.
func Path(url string) string {
	if path := strings.TrimPrefix(url, fileScheme+"://"); !strings.Contains(path, "://") {
		return path
	}
	return ""
}
