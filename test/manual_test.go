package test

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

var (
	fence      = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	codeSpan   = regexp.MustCompile("`[^`]+`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	longFlag   = regexp.MustCompile(`(?:^|[^\w-])(--[a-z][a-z-]*)`)
	exampleURL = regexp.MustCompile(`(mysql|postgres)://[^\s@]+@(\w+/\w+)`)
)

// manualPage returns a page by its path in the checkout.
func manualPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPaths(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(testkit.Root(t), "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for i := range pages {
		pages[i] = "docs/" + filepath.Base(pages[i])
	}
	return append(pages, "README.md", "CHANGELOG.md")
}

// reader pastes one page's blocks into one folder, which starts out empty. A block's fence says
// what to do with it, as docs/development.md describes.
type reader struct {
	*testkit.Shell
	t         *testing.T
	kind      string                      // stands for the examples' MySQL
	address   string                      // stands for port 8080
	databases map[string]testkit.Database // stand for the examples' host/database
}

// examples has the tables that the pages take a reader's databases to have.
var examples = map[string][]string{
	"old/shop": {
		"CREATE TABLE customers (id INT PRIMARY KEY, name TEXT)",
		"INSERT INTO customers VALUES (1, 'first'), (2, 'second')",
		"CREATE TABLE orders (id INT PRIMARY KEY, customer INT, day DATE, amount DECIMAL(8,2))",
		"INSERT INTO orders VALUES (1, 1, '2026-03-04', 12.50), (2, 2, '2026-03-04', 7), (3, 1, '2026-03-05', 3.20)",
	},
	"old/crm": {
		"CREATE TABLE addresses (id INT PRIMARY KEY, server VARCHAR(32), born DATE)",
		"INSERT INTO addresses VALUES (1, 'a', '1995-01-01'), (2, 'b', '1980-01-01'), (3, 'c', '2001-01-01')",
	},
	"db/shop": {
		"CREATE TABLE users (id INT PRIMARY KEY, email TEXT, domain TEXT)",
		"INSERT INTO users VALUES (1, 'a@Example.com', NULL)",
		"CREATE TABLE inventory (day DATE, sku VARCHAR(32), stock INT NOT NULL, version BIGINT NOT NULL, " +
			"PRIMARY KEY (day, sku))",
	},
}

// mailer is the reader's own program in the guide to queries.
const mailer = "import sys\nfor line in sys.stdin: print('null')\n"

func (r *reader) database(kind, name string) testkit.Database {
	if _, made := r.databases[name]; !made {
		if name == "towline.db" {
			r.databases[name] = testkit.OpenSQLite(r.t, filepath.Join(r.Dir, name))
		} else {
			r.databases[name] = testkit.NewDatabase(r.t, kind)
		}
		r.databases[name].Run(r.t, examples[name]...)
	}
	return r.databases[name]
}

func (r *reader) paste(script string) *testkit.Process {
	script = strings.NewReplacer(
		"go run ./cmd/streamer", "streamer",
		"127.0.0.1:8080", r.address,
		"--http 8080", "--http "+r.address,
	).Replace(script)
	return r.Script(exampleURL.ReplaceAllStringFunc(script, func(url string) string {
		parts := exampleURL.FindStringSubmatch(url)
		return r.database(strings.Replace(parts[1], "mysql", r.kind, 1), parts[2]).URL
	}))
}

func (r *reader) serving() bool {
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+r.address+"/healthz", nil)
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (r *reader) follow(page string) {
	var server *testkit.Process
	for i, block := range fence.FindAllStringSubmatch(page, -1) {
		info, text := block[1], block[2]
		needsServer := exampleURL.MatchString(text) && !strings.HasPrefix(page, "# PostgreSQL")
		if i == 0 && (info != "sh" && info != "sh serves" && info != "sql towline.db" || needsServer) {
			r.t.Fatalf("the first block must run with no server:\n%s", block[0])
		}
		switch language, mark, _ := strings.Cut(info, " "); {
		case info == "sh":
			r.paste(text).Expect(0)
		case info == "sh serves":
			if server != nil {
				server.Interrupt()
				server.Expect(0)
			}
			r.address = testkit.FreeAddress(r.t)
			server = r.paste(text)
			server.WaitUntil("it to serve", r.serving)
		case language == "sql" && mark != "":
			r.database(r.kind, mark).Run(r.t, text)
		case language == "yaml" && mark != "":
			r.Write(mark, text)
		case language == "", mark != "" && info != "sh illustration":
			r.t.Fatalf("this block's fence does not say what it is:\n%s", block[0])
		}
		r.Write("mail.py", mailer)
	}
}

func TestTheManualsCommandsWork(t *testing.T) {
	type result struct{ database, query, want string }
	for path, results := range map[string][]result{
		"README.md": {
			{"towline.db", "SELECT MIN(line) FROM weights WHERE file = 'README.md'", "1"},
			{"towline.db", "SELECT COUNT(*) FROM labels WHERE label = 'positive'", "10000"},
		},
		"docs/lines.md": {
			{"towline.db", "SELECT COUNT(*) FROM weights WHERE file = 'big.txt'", "100000"},
			{"towline.db", "SELECT SUM(weight) FROM weights WHERE file IN ('lengths', 'digits')", "977790"},
			{"towline.db", "SELECT square FROM squares WHERE number = 100000", "10000000000"},
			{"towline.db", "SELECT COUNT(*) FROM weights WHERE file LIKE 'logs/%'", "14"},
			{"db/shop", "SELECT COUNT(*) FROM weights", "100000"},
		},
		"docs/embeddings.md": {
			{"towline.db", "SELECT COUNT(*) FROM trial", "3"},
			{"db/shop", "SELECT COUNT(embedding) FROM review_vectors", "3"},
			{"db/shop", "SELECT COUNT(*) FROM towline_calls", "4"},
		},
		"docs/checks.md": {
			{"towline.db", "SELECT GROUP_CONCAT(sku) FROM products", "A-1,B-2,C-3"},
		},
		"docs/feeds.md": {
			{"towline.db", "SELECT price FROM products WHERE distributor = 'acme' AND sku = 'B-2'", "7.4"},
			{"db/shop", "SELECT SUM(price) FROM products WHERE distributor = 'acme'", "23.10"},
		},
		"docs/lookups.md": {
			{"towline.db", "SELECT SUM(price) FROM price_tiers", "21.6"},
			{"towline.db", "SELECT COUNT(*) FROM offers JOIN brands b ON b.id = brand_id WHERE name = 'Acme'", "2"},
		},
		"docs/queries.md": {
			{"towline.db", "SELECT COUNT(*) FROM orders", "3"},
			{"new/shop", "SELECT SUM(amount) FROM orders", "22.70"},
			{"db/shop", "SELECT domain FROM users", "example.com"},
			{"towline.db", "SELECT name FROM order_names WHERE id = 2", "second"},
			{"towline.db", "SELECT total FROM totals WHERE day = '2026-03-04'", "19.5"},
		},
		"docs/postgres.md": {
			{"db/store", "SELECT SUM(price) FROM products", "19.50"},
			{"db/store", "SELECT SUM(amount) FROM orders", "22.70"},
		},
		"docs/live.md": {
			{"towline.db", "SELECT stock FROM inventory", "7"},
			{"db/shop", "SELECT stock FROM inventory_20260304", "7"},
		},
	} {
		kinds := []string{testkit.MySQL}
		if slices.Contains(words("embeddings.md feeds.md queries.md live.md"), filepath.Base(path)) {
			kinds = append(kinds, testkit.Postgres)
		}
		for _, kind := range kinds {
			t.Run(filepath.Base(path)+" "+kind, func(t *testing.T) {
				t.Parallel()
				r := &reader{Shell: testkit.NewShell(t), t: t, kind: kind, databases: map[string]testkit.Database{}}
				page := manualPage(t, path)
				if path == "README.md" {
					r.Write(path, page) // one of its commands is for a checkout
				}
				r.follow(page)
				for _, result := range results {
					if got := r.database(kind, result.database).Value(t, result.query); got != result.want {
						t.Errorf("%s gives %s, want %s", result.query, got, result.want)
					}
				}
			})
		}
	}
}

// anchors returns what GitHub makes of a page's headings.
func anchors(page string) (slugs []string) {
	for _, title := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return slugs
}

func TestTheManualsLinksResolve(t *testing.T) {
	readme := manualPage(t, "README.md")
	for _, path := range manualPaths(t) {
		if path != "README.md" && !strings.Contains(readme, "]("+path+")") {
			t.Errorf("the README does not link to %s", path)
		}
		prose := codeSpan.ReplaceAllString(fence.ReplaceAllString(manualPage(t, path), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			file = filepath.Join(filepath.Dir(path), cmp.Or(file, filepath.Base(path)))
			if _, err := os.Stat(filepath.Join(testkit.Root(t), file)); err != nil {
				t.Errorf("%s links to %s, which is not there", path, match[1])
			} else if anchor != "" && !slices.Contains(anchors(manualPage(t, file)), anchor) {
				t.Errorf("%s links to %s, which is no heading", path, match[1])
			}
		}
	}
}

// othersFlags are those that a page names of programs from outside the project.
var othersFlags = map[string]string{
	"docs/comparison.md": "--joblog",
	"docs/deploying.md": "--scale --no-deps --service-ports --rm --volumes --user --from-file --from-literal " +
		"--replicas --now --build --use-aliases",
	"docs/development.md": "--pipe --single-transaction",
	"docs/files.md":       "--xml",
}

// flagsIn returns the flags whose names a pattern finds in some files.
func flagsIn(t *testing.T, pattern string, paths ...string) (flags []string) {
	for _, path := range paths {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(manualPage(t, path), -1) {
			flags = append(flags, "--"+match[1])
		}
	}
	return flags
}

func TestTheManualsFlagsExist(t *testing.T) {
	// The reference is generated from the code.
	programs := append(flagsIn(t, "(?m)^\\| `--([a-z-]+)", "docs/reference.md"), "--help", "--version")
	tools := flagsIn(t, `flag\.\w+\([^"\n]*"([a-z-]+)"`, "bench/main.go", "test/faults/main.go", "test/soak/main.go")
	for _, path := range manualPaths(t) {
		page := manualPage(t, path)
		known := slices.Concat(programs, words(othersFlags[path]))
		if strings.Contains(page, "go run ./bench") || strings.Contains(page, "go run ./test/") {
			known = append(known, tools...)
		}
		for _, match := range longFlag.FindAllStringSubmatch(page, -1) {
			if !slices.Contains(known, match[1]) {
				t.Errorf("%s names %s, which no program has", path, match[1])
			}
		}
	}
}
