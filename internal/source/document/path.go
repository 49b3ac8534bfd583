package document

import "strings"

// FieldPath is a field that --map asks for, and that may lie inside another.
type FieldPath struct {
	Name  string
	Steps string // the name with a dot between its steps
}

var pathPunctuation = strings.NewReplacer("[", ".", "]", "", "/", ".")

// NewFieldPaths reads names such as a.b, a/b, a[0].b and $.a.b.
func NewFieldPaths(names []string) []FieldPath {
	paths := make([]FieldPath, len(names))
	for i, name := range names {
		paths[i] = FieldPath{name, strings.Trim(pathPunctuation.Replace(strings.TrimPrefix(name, "$.")), ".")}
	}
	return paths
}

// AfterStep returns what is left of steps below name, if they start with it in any letter case.
func AfterStep[T string | []byte](steps string, name T) (rest string, ok bool) {
	if len(steps) < len(name) || len(steps) > len(name) && steps[len(name)] != '.' ||
		!strings.EqualFold(steps[:len(name)], string(name)) {
		return "", false
	}
	return steps[min(len(name)+1, len(steps)):], true
}

// JoinPath puts a dot between a path, which may be empty, and a name.
func JoinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
