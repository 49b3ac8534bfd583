package mysql

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// URLForm shows users how to name a database.
const URLForm = "mysql://user:password@host:3306/database"

var urlOptions = []string{"socket", "tls", "tls-ca", "tls-cert", "tls-key", "cleartext"}

// parseURL reads what follows mysql://. The password runs to the last @, so it needs no escapes.
// No error quotes the URL: in a mistyped one, any part may be the password.
func parseURL(text string, wholeServer bool) (*mysql.Config, error) {
	config := mysql.NewConfig()
	at := strings.LastIndexByte(text, '@')
	user, password, _ := strings.Cut(text[:max(at, 0)], ":")
	config.User, config.Passwd = db.Unescape(user), db.Unescape(password)
	u, err := url.Parse("mysql://" + text[at+1:])
	if err != nil || user == "" || u.Fragment != "" {
		return nil, job.Usagef("the database's URL is not of the form %s", URLForm)
	}
	config.DBName = strings.Trim(u.Path, "/")
	if wholeServer {
		config.DBName = "information_schema" // which every account may use
	}
	if config.DBName == "" {
		return nil, job.Usagef("the database's URL names no database: write %s", URLForm)
	}
	options, err := url.ParseQuery(u.RawQuery)
	known := err == nil
	for name := range options {
		known = known && slices.Contains(urlOptions, name)
	}
	if !known {
		return nil, job.Usagef("the database's URL takes only these options: %s", strings.Join(urlOptions, ", "))
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "3306"))
	if socket := options.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	return config, setTLS(config, host, options)
}
