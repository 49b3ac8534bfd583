package db

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/job"
)

const urlForm = "mysql://user:password@host:3306/database"

var (
	// connectionString matches how other programs name a server: user:password@host, mysql:host=h, Server=h;Pwd=p and
	// host=h password=p. It may hold a password, so it must not be taken for a file's name and printed.
	connectionString = regexp.MustCompile(`(?i)^[^/\\:]{2,}:.*@|@(tcp|unix)\(|^[\w.+-]{2,}:|^[^/\\]*=.*;|` +
		`(^|[\s;?&])(host|server|data source|user|uid|password|passwd|pwd|dbname|database)\s*=`)
	// dataFile matches the names of files whose format is not SQLite's.
	dataFile = regexp.MustCompile(
		`(?i)\.(csv|tsv|txt|json|jsonl|ndjson|xml|ya?ml|xlsx?|parquet|avro|orc|arrow|feather|duckdb|sql|gz|zst|zip)$`)
)

var urlOptions = []string{"socket", "tls", "tls-ca", "tls-cert", "tls-key", "cleartext"}

// parseURL reads what follows mysql://. The password runs to the last @, so it needs no escapes.
// No error quotes the URL: in a mistyped one, any part may be the password.
func parseURL(text, passwordFile string) (*mysql.Config, error) {
	config := mysql.NewConfig()
	at := strings.LastIndexByte(text, '@')
	user, password, _ := strings.Cut(text[:max(at, 0)], ":")
	config.User, config.Passwd = unescape(user), unescape(password)
	u, err := url.Parse("mysql://" + text[at+1:])
	if err != nil || user == "" || u.Fragment != "" {
		return nil, job.Usagef("the database's URL is not of the form %s", urlForm)
	}
	if config.DBName = strings.Trim(u.Path, "/"); config.DBName == "" {
		return nil, job.Usagef("the database's URL names no database: write %s", urlForm)
	}
	options, err := url.ParseQuery(u.RawQuery)
	known := err == nil
	for name := range options {
		known = known && slices.Contains(urlOptions, name)
	}
	if !known {
		return nil, job.Usagef("the database's URL takes only these options: %s", strings.Join(urlOptions, ", "))
	}
	if passwordFile != "" {
		if config.Passwd, err = readPassword(passwordFile); err != nil {
			return nil, err
		}
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "3306"))
	if socket := options.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	return config, setTLS(config, host, options)
}

// unescape decodes %XX. Text with any other % was not escaped, and stands as it is.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
