package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// service is what docker compose config says of one.
type service struct {
	Image, User         string
	Build               *struct{ Context string }
	WorkingDir          string `json:"working_dir"`
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
	Deploy              struct{ Replicas int }
	DependsOn           map[string]struct{ Condition string } `json:"depends_on"`
	Volumes             []struct{ Type, Source, Target string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
}

// compose runs a compose file's services as processes. It stands in for the engine alone: it gives
// each a folder with its volumes, and turns the names and ports of the file into free ones on loopback.
type compose struct {
	*desk
	services  map[string]service
	addresses []string // pairs for a strings.Replacer
	image     string   // what the image has in /usr/local
	running   map[string][]*container
}

type container struct {
	*testkit.Process
	shell   *testkit.Shell
	replace *strings.Replacer
	http    string
}

func (c *compose) load(files ...string) {
	var args []string
	for _, file := range files {
		args = append(args, "--file", filepath.Join(testkit.Root(c.t), file))
	}
	p := c.Run("docker-compose", append(args, "config", "--format", "json")...).Expect(0)
	var config struct{ Services map[string]service }
	must(c.t, json.Unmarshal([]byte(p.Stdout()), &config))
	if c.services = config.Services; p.Stderr() != "" {
		c.t.Fatalf("warnings: %s", p)
	}
}

// create prepares a service's container, and starts nothing.
func (c *compose) create(name string) *container {
	k := &container{shell: testkit.NewShell(c.t), http: testkit.FreeAddress(c.t)}
	for _, v := range c.services[name].Volumes {
		source, target := v.Source, filepath.Join(k.shell.Dir, v.Target)
		if v.Type == "volume" {
			source = filepath.Join(c.Dir, "volumes", v.Source)
		}
		must(c.t, os.MkdirAll(source, 0o755))
		must(c.t, os.MkdirAll(filepath.Dir(target), 0o755))
		must(c.t, os.Symlink(source, target))
	}
	k.replace = strings.NewReplacer(append([]string{
		"$$", "$", "/secrets", k.shell.Dir + "/secrets", "/data", k.shell.Dir + "/data", "/usr/local", c.image,
		"/app", testkit.Root(c.t) + "/examples", "0.0.0.0:8080", k.http,
	}, c.addresses...)...)
	for variable, value := range c.services[name].Environment {
		k.shell.Env = append(k.shell.Env, variable+"="+k.replace.Replace(value))
	}
	k.shell.Dir += c.services[name].WorkingDir
	return k
}

// exec runs a command in a container.
func (c *compose) exec(k *container, command ...string) *testkit.Process {
	path := strings.Join([]string{
		c.image + "/bin", filepath.Dir(testkit.NATSProgram(c.t)), os.Getenv("PATH"), testkit.Cache + "/mysql-9/bin",
	}, ":")
	return k.shell.Start("env", append([]string{"PATH=" + path}, replaceEach(k.replace, command)...)...)
}

// run starts a service after what it depends on. A command takes the place of the file's.
func (c *compose) run(name string, command ...string) *container {
	s := c.services[name]
	for needed, on := range s.DependsOn {
		for len(c.running[needed]) < max(1, c.services[needed].Deploy.Replicas) {
			c.run(needed)
		}
		for _, k := range c.running[needed] {
			if on.Condition == "service_completed_successfully" {
				k.Expect(0)
			} else {
				c.awaitHealth(needed, k)
			}
		}
	}
	if command == nil {
		command = s.Command
	}
	k := c.create(name)
	if strings.HasPrefix(s.Image, "mysql:") {
		c.startMySQL(k, s)
	} else {
		k.Process = c.exec(k, slices.Concat(s.Entrypoint, command)...)
	}
	c.running[name] = append(c.running[name], k)
	return k
}

func (c *compose) awaitHealth(name string, k *container) {
	k.WaitUntil("health", func() bool { return c.exec(k, c.services[name].Healthcheck.Test[1:]...).Wait() == 0 })
}

// startMySQL does what the official image does with its command and variables.
func (c *compose) startMySQL(k *container, s service) {
	server := testkit.StartServer(c.t, testkit.MySQLInsert, s.Command...)
	database, user := s.Environment["MYSQL_DATABASE"], s.Environment["MYSQL_USER"]
	password := read(c.t, k.replace.Replace(s.Environment["MYSQL_PASSWORD_FILE"]))
	if root := read(c.t, k.replace.Replace(s.Environment["MYSQL_ROOT_PASSWORD_FILE"])); root == password ||
		user == "root" {
		c.t.Error("the writer could be root")
	}
	server.Root.Run(c.t, "CREATE DATABASE "+database, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, password),
		fmt.Sprintf("GRANT ALL ON %s.* TO %s", database, user))
	_, port, _ := net.SplitHostPort(server.Addr)
	c.db, k.Process, k.replace = server.Open(c.t, database), server.Process, strings.NewReplacer("--port=3306",
		"--port="+port)
	c.addresses = append(c.addresses, "mysql:3306", server.Addr)
}

// secrets returns what the secrets service made.
func (c *compose) secrets() (all []string) {
	for _, file := range words("nats-secret/token page-secret/token db-secret/password root-secret/password") {
		all = append(all, read(c.t, filepath.Join(c.Dir, "volumes", file)))
	}
	return all
}

func TestComposeRunsAsProcesses(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "docker-compose")
	nats := testkit.FreeAddress(t)
	c := &compose{
		desk: newDesk(t, testkit.Database{}), image: buildImage(t), running: map[string][]*container{},
		addresses: []string{"nats:4222", nats, "0.0.0.0:4222", nats, "127.0.0.1:8222", testkit.FreeAddress(t)},
	}
	files := map[string]string{c.image + "/share/sample.txt": read(t, c.image+"/share/sample.txt")}
	c.Env = append(c.Env, "DATA="+filepath.Dir(c.Write("mine/mine.txt", strings.Repeat("two words\n", 100_000))))
	c.load("docker-compose.yml")
	for name, s := range c.services {
		if s.Image != c.services["secrets"].Image && !regexp.MustCompile(`:\d+\.\d+\.\d+`).MatchString(s.Image) {
			t.Errorf("%s is not pinned", s.Image)
		}
		if (s.Build != nil) != (name == "secrets") {
			t.Errorf("the image is not built exactly once: %s has %v", name, s.Build)
		}
		if strings.HasPrefix(s.Environment["TOWLINE_HTTP"], "127.") {
			t.Errorf("no other container can scrape %s", name)
		}
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published beyond loopback", name)
			}
		}
		for _, v := range s.Volumes {
			if v.Source == "db-secret" && !slices.Contains(words("secrets mysql writer"), name) {
				t.Errorf("%s can read the database's password", name)
			}
		}
	}

	mustSay(t, c.run("streamer").Expect(0), "written 200,000")
	checkWeights(t, c.db, files)
	if len(c.running) != len(c.services) {
		t.Errorf("only these services ran: %v", c.running)
	}
	mustSay(t, c.exec(c.running["writer"][0], "streamer", "status").Expect(0), "sample.txt")
	mustSay(t, c.Run("worker", "--nats", nats).Expect(1), "wants credentials")

	secrets := c.secrets()
	c.run("secrets").Expect(0)
	if len(slices.MinFunc(secrets, func(a, b string) int { return len(a) - len(b) })) < 32 ||
		!slices.Equal(secrets, c.secrets()) {
		t.Errorf("the secrets are short, or did not last: %q", secrets)
	}

	// The user's own file and script, which wait for a worker that is added in mid-job.
	mine := c.run("streamer", "run", "/data/mine.txt", "--exec", "python3 /app/weight.py")
	c.awaitHealth("streamer", mine)
	reply, err := http.Get("http://" + mine.http + "/board.json")
	must(t, err)
	if reply.Body.Close(); reply.StatusCode != http.StatusUnauthorized {
		t.Errorf("with no token, the page answers %s", reply.Status)
	}
	mine.WaitFor("docker compose up -d --scale worker=8 worker")
	c.load("docker-compose.yml", "deploy/python.yml")
	c.run("worker")
	mustNotSay(t, mine.Expect(0), ".join")
	c.expect("SELECT COUNT(*) FROM weights WHERE file LIKE '%mine.txt' AND weight = 2", "100000")

	// The user's own function, which only the workers have.
	c.Write("mine/few.csv", "n\n1\n2\n")
	code := c.Write("code/twice.py", "def twice(record):\n    return {'n': 2 * int(record['n'])}\n")
	c.Env = append(c.Env, "CODE="+filepath.Dir(code), "TOWLINE_PYTHON=twice.py:twice")
	c.load("docker-compose.yml")
	testkit.Metrics(t, awaitServing(c.run("worker")))
	c.run("streamer", "run", "/data/few.csv", "--python", "twice.py:twice").Expect(0)
	c.expect("SELECT n FROM few ORDER BY n", "2", "4")

	for _, containers := range c.running {
		for _, k := range containers {
			keepSecrets(t, []*testkit.Process{k.Process}, secrets...)
		}
	}
}

// awaitServing returns a container's --http address, once it listens there.
func awaitServing(k *container) string {
	k.WaitFor("ready for jobs")
	return k.http
}

// buildImage runs the commands of the Dockerfile's first stage, and returns the folder of their output.
func buildImage(t *testing.T) string {
	shell, root := testkit.NewShell(t), testkit.Root(t)
	out := shell.Dir
	shell.Dir = root
	shell.Env = append(shell.Env, "GOFLAGS=-buildvcs=false") // the image's context has no .git
	stages := strings.Split(read(t, root+"/deploy/Dockerfile"), "\nFROM ")
	for line := range strings.Lines(stages[1]) {
		if command, ok := strings.CutPrefix(line, "RUN "); ok {
			shell.Run("sh", "-c", strings.ReplaceAll(command, "/out/", out+"/")).Expect(0)
		}
	}
	if !regexp.MustCompile(`(?m)^USER [1-9]`).MatchString(stages[len(stages)-1]) {
		t.Error("the image runs as root")
	}
	kept := words(read(t, root+"/.dockerignore"))
	for _, dir := range words(shell.Run("go", "list", "-deps", "-f", "{{.Dir}}", "./cmd/...").Expect(0).Stdout()) {
		if path, ours := strings.CutPrefix(dir, root+"/"); ours &&
			!slices.Contains(kept, "!"+strings.Split(path, "/")[0]) {
			t.Errorf(".dockerignore leaves out %s", path)
		}
	}
	return out
}

func replaceEach(r *strings.Replacer, texts []string) (replaced []string) {
	for _, text := range texts {
		replaced = append(replaced, r.Replace(text))
	}
	return replaced
}
