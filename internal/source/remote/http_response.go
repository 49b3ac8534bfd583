package remote

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

// wholeFile returns the body of a good answer, unless that is something else than all of a file.
func (o *httpOrigin) wholeFile(response *http.Response) (stream, error) {
	if hasNextPage(response.Header) {
		return stream{}, finalf(`the answer is only one page of the data (its Link header has rel="next"): ` +
			"ask for all of it at once, or download the pages into a folder and load that")
	}
	deflated, err := isDeflated(response.Header)
	if err != nil {
		return stream{}, err
	}
	body, err := o.notAPage(response)
	return stream{Reader: body, Info: webInfo(response, response.ContentLength), deflated: deflated}, err
}

func webInfo(response *http.Response, size int64) Info {
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // not every server tells
	return Info{Size: size, Modified: modified}
}

// linkPart matches a Link header's URLs and parameters, so that nothing inside one is taken for another.
var linkPart = regexp.MustCompile(`<[^>]*>|;\s*([\w*-]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;,]*)`)

func hasNextPage(header http.Header) bool {
	links := strings.ToLower(strings.Join(header.Values("Link"), ","))
	return slices.ContainsFunc(linkPart.FindAllStringSubmatch(links, -1), func(part []string) bool {
		return part[1] == "rel" && slices.Contains(strings.Fields(strings.Trim(part[2], `"'`)), "next")
	})
}

// sniffBytes is how much of an answer is searched for the start of a web page.
const sniffBytes = 1024

var (
	pageStart = regexp.MustCompile(`(?is)^\x{feff}?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(!doctype\s+html|html)[\s>]`)
	// pagePart starts a sloppy page, and could also start an XML file.
	pagePart = regexp.MustCompile(`(?i)^\s*<(head|body|meta|title|script|form|div|h1|br|p|b)[\s>/]`)
)

// notAPage returns the body, unless it is a web page where a file was asked for. The content type
// alone proves nothing, since scripts send their CSV as text/html.
func (o *httpOrigin) notAPage(response *http.Response) (io.Reader, error) {
	if extension := strings.ToLower(path.Ext(o.url.Path)); extension == ".html" || extension == ".htm" {
		return response.Body, nil
	}
	body := bufio.NewReaderSize(response.Body, sniffBytes)
	html, want := strings.Contains(response.Header.Get("Content-Type"), "html"), 1 // a slow stream is not held up
	if html {
		want = sniffBytes
	}
	if _, err := body.Peek(want); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head, _ := body.Peek(body.Buffered())
	if unpacked, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
		head, _ = io.ReadAll(io.LimitReader(unpacked, sniffBytes)) // it ends early, with an error
	}
	if pageStart.Match(head) || html && pagePart.Match(head) {
		return nil, finalf("the server sent a web page, such as a login form, instead of data: " +
			"check the URL and its credentials")
	}
	return body, nil
}
