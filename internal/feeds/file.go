package feeds

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/towline/towline/internal/job"
)

const (
	// defaultConcurrency keeps a small database busy while one feed downloads or finishes.
	defaultConcurrency = 2
	// maxConcurrency keeps the feeds' writers within a stock server's 151 connections.
	maxConcurrency = 32
	// maxFileSize is far more than feeds written by hand, and stops a data file given by mistake.
	maxFileSize = 4 << 20
)

// File is a feeds file.
type File struct {
	path        string
	concurrency int
	entries     []entry
	env         func(string) (string, bool)
}

// entry is one name under feeds, with the defaults: a feed, or with for_each, one for each row.
type entry struct {
	name     string
	line     int
	settings []Option // with their placeholders; a key that was set to null has no values
	forEach  Option   // has no values if it has none
	template *feed    // filled in without a row
}

// Load reads a feeds file. Its error is a job.UsageError that names the line. env looks up an
// environment variable.
func Load(path string, env func(string) (string, bool)) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, job.Usagef("reading the feeds file: %v", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, job.Usagef("reading the feeds file: %v", err)
	}
	if len(data) > maxFileSize {
		return nil, job.Usagef("%s is over %d MiB, too large for a feeds file", path, maxFileSize>>20)
	}
	return parse(path, data, env)
}

func parse(path string, data []byte, env func(string) (string, bool)) (*File, error) {
	f := &File{path: path, concurrency: defaultConcurrency, env: env}
	root, err := decode(data)
	if err == nil {
		err = f.read(root)
	}
	if err != nil {
		return nil, placed(path, 1, err)
	}
	names := map[string]bool{}
	for i := range f.entries {
		e := &f.entries[i]
		if err := f.prepare(e, names); err != nil {
			return nil, placed(path, e.line, err)
		}
		if e.template.broken != nil {
			return nil, e.template.broken
		}
	}
	return f, nil
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?((?s).*)`)

func decode(data []byte) (*yaml.Node, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty; it needs feeds")
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) {
			return document.Content[0], nil
		}
	}
	if err == nil {
		return nil, errorAt(second.Line, "a second document starts here; a feeds file has one")
	}
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return nil, err
	}
	line, _ := strconv.Atoi(cmp.Or(parts[1], "1"))
	// For a tab, the library may name the line before.
	lines := strings.Split(string(data), "\n")
	for at := max(line, 1); at <= min(line+1, len(lines)); at++ {
		if strings.HasPrefix(strings.TrimLeft(lines[at-1], " "), "\t") {
			return nil, errorAt(at, "this line is indented with a tab; YAML takes only spaces")
		}
	}
	return nil, errorAt(line, "%s; check the indentation, and put quotes around a value that starts with * or @, "+
		"holds \": \", or has ${…} inside [ ] or { }", parts[2])
}

func (f *File) read(root *yaml.Node) error {
	var defaults []Option
	var feeds *yaml.Node
	err := eachPair(root, "the file", func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "concurrency":
			if value.Decode(&f.concurrency) != nil || f.concurrency < 1 || f.concurrency > maxConcurrency {
				return errorAt(key.Line, "concurrency must be a number from 1 to %d", maxConcurrency)
			}
		case "defaults":
			defaults, err = readSettings(value, "defaults", nil)
		case "feeds":
			feeds = value
		default:
			return errorAt(key.Line, "unknown key %q: the file has concurrency, defaults and feeds", key.Value)
		}
		return err
	})
	if err != nil {
		return err
	}
	if feeds == nil || len(feeds.Content) == 0 {
		return errors.New("the file has no feeds")
	}
	return eachPair(feeds, "feeds", func(key, value *yaml.Node) error {
		settings, err := readSettings(value, "the feed "+key.Value, defaults)
		f.entries = append(f.entries, entry{name: key.Value, line: key.Line, settings: settings})
		return err
	})
}

// readSettings returns a mapping's keys and values, after those of defaults that it does not set.
func readSettings(node *yaml.Node, what string, defaults []Option) ([]Option, error) {
	settings := slices.Clone(defaults)
	err := eachPair(node, what, func(key, value *yaml.Node) error {
		o := Option{Name: key.Value, Line: key.Line}
		var err error
		o.Values, err = readValues(o, value)
		settings = append(slices.DeleteFunc(settings, func(d Option) bool { return d.Name == o.Name }), o)
		return err
	})
	return settings, err
}

// readValues takes a value, a list of values, or pairs. Each is the text as written, so that 007
// and no stay what they are.
func readValues(o Option, node *yaml.Node) ([]string, error) {
	var values []string
	add := func(prefix string, value *yaml.Node) error {
		// In YAML, {day} is a pair with no value.
		if value = resolved(value); value.Kind != yaml.ScalarNode ||
			node.Style == yaml.FlowStyle && value.Tag == "!!null" && value.Value == "" {
			return errorAt(value.Line, "%s takes a value, a list of values, or pairs; "+
				"put quotes around a value with { or [", o.Name)
		}
		values = append(values, prefix+value.Value)
		return nil
	}
	var err error
	switch {
	case node.Kind == yaml.MappingNode:
		joint := "="
		if o.Name == "header" {
			joint = ": "
		}
		err = eachPair(node, o.Name, func(key, value *yaml.Node) error { return add(key.Value+joint, value) })
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			err = cmp.Or(err, add("", item))
		}
	case node.Tag != "!!null":
		err = add("", node)
	}
	return values, err
}

func eachPair(node *yaml.Node, what string, f func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return errorAt(node.Line, "%s must be lines of the form name: value", what)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" || strings.TrimSpace(key.Value) == "" {
			return errorAt(key.Line, "a key must be a plain name; to share settings, put them under defaults")
		}
		if first, ok := lines[key.Value]; ok {
			return errorAt(key.Line, "%s is given twice, here and on line %d", key.Value, first)
		}
		lines[key.Value] = key.Line
		if err := f(key, resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
