// Package workbook reads the rows of an xlsx file's sheets in flat memory. Package xlsx says why not with
// a library. It may import record, xmltoken and spool.
package workbook

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// maxPart bounds the parts that are read whole: the list of sheets, and the styles.
const maxPart = 32 << 20

// Workbook is an open xlsx file.
type Workbook struct {
	Sheets []Sheet

	parts    map[string]*zip.File
	date1904 bool
	// uncalculated says that the workbook's writer left its formulas for Excel to work out. Such
	// writers save 0 as each result.
	uncalculated bool
	styles       []style
	strings      sharedStrings
}

// Sheet is one worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   *zip.File
}

// Open reads a sheet's XML, for Workbook.Rows.
func (s Sheet) Open() (io.ReadCloser, error) { return s.part.Open() }

// Size is the length of a sheet's XML.
func (s Sheet) Size() int64 { return s.part.FileInfo().Size() }

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// Open reads all that a workbook's sheets refer to. Close frees it.
func Open(archive *zip.Reader) (*Workbook, error) {
	w := &Workbook{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		w.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if err := w.load(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Close removes what the workbook spooled.
func (w *Workbook) Close() error { return w.strings.close() }

func (w *Workbook) load() error {
	name := "xl/workbook.xml"
	top, _ := w.related("") // some writers leave the list out, and the usual name holds
	for _, r := range top {
		if path.Base(r.Type) == "officeDocument" {
			name = r.Target
		}
	}
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(name, &book); err != nil {
		return err
	}
	w.date1904, w.uncalculated = book.Properties.Date1904, book.Calculation.OnLoad
	related, err := w.related(name)
	if err != nil {
		return err
	}
	worksheets := map[string]string{}
	for _, r := range related {
		switch path.Base(r.Type) {
		case "worksheet":
			worksheets[r.ID] = r.Target
		case "styles":
			err = w.loadStyles(r.Target)
		case "sharedStrings":
			err = w.read(r.Target, w.strings.load)
		}
		if err != nil {
			return err
		}
	}
	for _, sheet := range book.Sheets {
		if target, ok := worksheets[sheet.ID]; ok {
			if w.parts[target] == nil {
				return missing(target)
			}
			w.Sheets = append(w.Sheets, Sheet{sheet.Name, strings.HasSuffix(sheet.State, "idden"), w.parts[target]})
		}
	}
	if len(w.Sheets) == 0 {
		return errors.New("the workbook has no worksheet")
	}
	return nil
}

// related returns what a part refers to, with each Target as a part's name.
func (w *Workbook) related(name string) ([]relationship, error) {
	folder, base := path.Split(name)
	var list struct {
		All []relationship `xml:"Relationship"`
	}
	err := w.decode(folder+"_rels/"+base+".rels", &list)
	for i, r := range list.All {
		target, absolute := strings.CutPrefix(strings.ToLower(r.Target), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		list.All[i].Target = target
	}
	return list.All, err
}

func missing(part string) error {
	return fmt.Errorf("this is not a whole xlsx workbook: it lacks %s; open it and save it again as .xlsx", part)
}

func (w *Workbook) read(name string, use func(io.Reader) error) error {
	part := w.parts[name]
	if part == nil {
		return missing(name)
	}
	content, err := part.Open()
	if err == nil {
		err = errors.Join(use(content), content.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot read the workbook's %s: %w", name, err)
	}
	return nil
}

func (w *Workbook) decode(name string, into any) error {
	return w.read(name, func(content io.Reader) error {
		if w.parts[name].UncompressedSize64 > maxPart {
			return fmt.Errorf("it is larger than the limit of %d MiB", maxPart>>20)
		}
		return xml.NewDecoder(content).Decode(into)
	})
}
