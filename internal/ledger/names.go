package ledger

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// tag ends the stored name of a source whose own holds a secret. It tells apart those that look the same.
func tag(id string) string { return "#" + id[:min(len(id), 6)] }

// secretsOf returns the secrets that can be recognised in a source's name.
func secretsOf(name string) secret.Set {
	if !strings.Contains(name, "://") {
		return nil
	}
	return secret.InFlag("", name)
}

// storedName returns a source's name as the ledger stores and shows it. Its id is made from the real one.
func storedName(id, name string) string {
	if strings.HasSuffix(name, tag(id)) {
		return name
	}
	masked := secret.MaskRecord(name) // nothing is guessed of a file, which may have to be found under another name
	if strings.Contains(name, "://") {
		masked = secretsOf(name).Mask(name)
	}
	if masked == name {
		return name
	}
	return masked + tag(id)
}

func (s claim) masked() bool { return strings.HasSuffix(s.name, tag(s.id)) }

// unmask gives the sources whose stored names are masked their real ones, which are among names.
// Watermarks and rows by line go by those.
func (at *runScope) unmask(sources []claim, names []string) error {
	if !slices.ContainsFunc(sources, claim.masked) {
		return nil
	}
	byID := make(map[string]string, len(names))
	for _, name := range names {
		byID[at.sourceID(name)] = name
	}
	for i, s := range sources {
		if name, ok := byID[s.id]; ok {
			sources[i].name = name
		} else if s.masked() {
			return job.Usagef("a source was loaded before as %s, "+
				"and the ledger does not keep the secret in that name; "+
				"name it as it was named then, or give the job a new --name", strings.TrimSuffix(s.name, tag(s.id)))
		}
	}
	return nil
}

// namesOf returns all that sources may go by.
func namesOf(sources job.Pages[job.Source]) (names []string) {
	all, _ := sources.All() // find has read them
	for _, s := range all {
		names = append(names, s.Name, s.Path)
	}
	return names
}
