package source

// Evidence is what a job knows of a file before it opens it. It settles which sheet, element or
// row holds the table, where the file alone leaves that open.
type Evidence struct {
	// Names holds the target's columns and the fields that flags name. It has no columns while the
	// table is missing.
	Names []string
	// Scalars are those of Names that only fill a column for a single value, rather than for JSON.
	Scalars []string
	// Part is the Layout.Part of the last good run, if there was one.
	Part string
}

// Expect gives a source its evidence, before it is opened.
func Expect(s Source, evidence Evidence) {
	if f, ok := s.(*file); ok {
		own := *f.options
		own.evidence = evidence
		f.options = &own
	}
}
