package test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/towline/towline/internal/testkit"
)

// manifest is what the test reads of a Kubernetes object.
type manifest struct {
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Name    string
					Command []string
					Env     []struct {
						Name, Value string
						From        struct {
							Secret struct{ Key string } `yaml:"secretKeyRef"`
						} `yaml:"valueFrom"`
					}
					Readiness struct {
						Get struct{ Path string } `yaml:"httpGet"`
					} `yaml:"readinessProbe"`
				}
			}
		}
	}
}

func TestKubernetesPodsRunAsProcesses(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "kustomize")
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	text, nats := someLines(1, 1000), testkit.FreeAddress(t)
	sample := d.Write("sample.txt", text)
	// Unquoted, NATS would read this token as a number.
	secrets := map[string]string{"nats-token": "4711000815", "http-token": secret, "db": d.db.URL}
	places := []string{
		"nats:4222", nats, "0.0.0.0:4222", nats, "/etc/towline", d.Dir,
		"/usr/local/share/sample.txt", sample, "nats-server", testkit.NATSProgram(t),
	}
	built := d.Run("kustomize", "build", filepath.Join(testkit.Root(t), "deploy/kubernetes")).Expect(0)
	pods, probes := map[string]*testkit.Process{}, map[string][2]string{}
	for decoder := yaml.NewDecoder(strings.NewReader(built.Stdout())); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		addr := testkit.FreeAddress(t)
		replace := strings.NewReplacer(append([]string{"0.0.0.0:8080", addr, "$(TOKEN)", secrets["nats-token"]},
			places...)...)
		for name, content := range m.Data {
			d.Write(name, replace.Replace(content))
		}
		for _, c := range m.Spec.Template.Spec.Containers {
			command := replaceEach(replace, c.Command)
			cmd := d.Command(command[0], command[1:]...)
			for _, v := range c.Env {
				cmd.Env = append(cmd.Env, v.Name+"="+replace.Replace(v.Value)+secrets[v.From.Secret.Key])
			}
			pods[c.Name], probes[c.Name] = testkit.Start(t, cmd), [2]string{addr, c.Readiness.Get.Path}
		}
	}
	pods["streamer"].Expect(0)
	checkWeights(t, d.db, map[string]string{sample: text})
	for _, name := range words("worker writer") {
		testkit.Get(t, probes[name][0], probes[name][1])
	}
	mustSay(t, d.Run("worker", "--nats", nats).Expect(1), "wants credentials")
}

func TestSystemdUnitsRunAsProcesses(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	text := someLines(1, 1000)
	source := d.Write("a.txt", text)
	d.Write("etc/feeds.yaml", `feeds: {a: {source: "`+source+`", schedule: "@every 1h", workers: 0}}`)
	d.Write("etc/db-password", "")
	d.Write("etc/feeds.env", "TOWLINE_DB="+d.db.URL)
	d.Write("etc/writer.env", "TOWLINE_DB="+d.db.URL)

	start := func(name string) *testkit.Process {
		name = "towline-" + name + ".service"
		unit := strings.NewReplacer("/usr/local/bin", testkit.Programs(t), "/etc/towline", d.Dir+"/etc").
			Replace(read(t, filepath.Join(testkit.Root(t), "deploy/systemd", name)))
		if verified := d.Run("systemd-analyze", "verify",
			d.Write(name, unit)).Expect(0); strings.Contains(verified.Output(), name) {
			t.Errorf("warnings: %s", verified)
		}
		shell := testkit.NewShell(t)
		var command []string
		for line := range strings.Lines(strings.NewReplacer("%d", shell.Dir, "%S", d.Dir, "%C",
			d.Dir+"/cache").Replace(unit)) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
			case key == "ExecStart":
				command = words(value)
			case key == "LoadCredential":
				credential, path, _ := strings.Cut(value, ":")
				shell.Write(credential, read(t, path))
			case key == "CacheDirectory":
				must(t, os.MkdirAll(filepath.Join(d.Dir, "cache", value), 0o700))
			case key == "Environment":
				shell.Env = append(shell.Env, value)
			case key == "EnvironmentFile" && value[0] != '-':
				shell.Env = append(shell.Env, words(read(t, value))...)
			}
		}
		shell.Script(`[[ $TMPDIR == */cache/* ]] && mktemp`).Expect(0)
		return shell.Start(command[0], command[1:]...)
	}
	feeds := start("feeds")
	must(t, os.Link(printedJoinFile(feeds), d.Dir+"/etc/job.join"))
	worker, writer := start("worker"), start("writer")
	writer.WaitFor("ready for jobs")
	d.awaitRows(feeds, 1000)
	checkWeights(t, d.db, map[string]string{"a": text})
	leave(feeds, worker, writer)
}
