package source

import (
	"archive/zip"
	"strings"
	"testing"
)

func TestZipWhoseMembersShareBytesIsRefused(t *testing.T) {
	shared := zip.FileHeader{CompressedSize64: 600}
	err := checkMembers(&zip.Reader{File: []*zip.File{{FileHeader: shared}, {FileHeader: shared}}}, 1000)
	if err == nil || !strings.Contains(err.Error(), "zip bomb") {
		t.Fatalf("got %v", err)
	}
}
