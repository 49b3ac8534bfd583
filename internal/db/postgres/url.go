package postgres

import (
	"errors"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// URLForm shows users how to name a database.
const URLForm = "postgres://user:password@host:5432/database"

// Other programs' URLs have these options, which ask for what Towline does anyway.
var needlessOptions = []string{
	"pgbouncer", "connection_limit", "pool_timeout", "supa", "gssencmode",
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
}

// parseURL reads what follows postgres:// as libpq does, with the PG* variables, the password file and the service
// file. The password runs to the last @, so it needs no escapes. No error quotes the URL: in a mistyped one, any
// part may be the password.
func parseURL(text string, o db.Options) (*pgconn.Config, error) {
	if at := strings.LastIndexByte(text, '@'); at >= 0 && !strings.Contains(beforeColon(text[:at]), "/") {
		user, password, _ := strings.Cut(text[:at], ":")
		account := url.User(db.Unescape(user))
		if password != "" {
			account = url.UserPassword(db.Unescape(user), db.Unescape(password))
		}
		text = account.String() + text[at:]
	}
	config, err := pgconn.ParseConfig("postgres://" + text)
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, job.Usagef("the database's URL or a PG variable names a file that cannot be read: %v", missing)
	}
	if err != nil {
		return nil, job.Usagef("the database's URL is not of the form %s, or one of its options or of the PG "+
			"variables has a value that libpq does not take", URLForm)
	}
	params := config.RuntimeParams
	if schema, given := params["schema"]; given { // as Prisma writes it
		params["search_path"] = syntax.Quote(schema)
	}
	if path, given := params["currentSchema"]; given { // as JDBC does
		params["search_path"] = path
	}
	for _, name := range append(needlessOptions, "schema", "currentSchema") {
		delete(params, name)
	}
	if params["application_name"] == "" {
		params["application_name"] = "towline"
	}
	// A pooler refuses most settings here, but keeps these for each of its clients.
	params["client_encoding"], params["standard_conforming_strings"], params["DateStyle"] = "UTF8", "on", "ISO"
	if config.Database == "" && o.WholeServer {
		config.Database = "postgres"
	}
	if len(hostsOf(config)) > 1 && config.ValidateConnect == nil && !o.ReadOnly {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

func beforeColon(text string) string {
	before, _, _ := strings.Cut(text, ":")
	return before
}

// hostsOf returns each server that a URL names, as host:port.
func hostsOf(config *pgconn.Config) []string {
	hosts := []string{net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))}
	for _, other := range config.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port))))
	}
	return slices.Compact(hosts)
}
