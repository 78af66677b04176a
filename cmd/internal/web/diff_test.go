package web

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

// filePatch is the patch of a file in which lines take the place of one that looks like a header.
func filePatch(name string, lines, width int) string {
	head := fmt.Sprintf("diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1,%d @@\n--- old\n", name, lines)
	return head + strings.Repeat("+"+strings.Repeat("+", width)+"\n", lines)
}

func cut(t *testing.T, text io.Reader, limit int, only string) *patch {
	p, err := cutPatch(limit, only, func(w io.Writer) error {
		_, err := io.Copy(w, text)
		return err
	})
	check(t, err)
	return p
}

func TestACutPatchListsEveryFileAndCountsEveryLine(t *testing.T) {
	const limit = 2000
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var whole strings.Builder
		var sizes []int
		added := 0
		for i := range 1 + random.IntN(8) {
			lines, width := 1+random.IntN(1<<random.IntN(8)), random.IntN(1<<random.IntN(8))
			if lines == 1 && random.IntN(4) == 0 {
				width = 3 * limit
			}
			whole.WriteString(filePatch(fmt.Sprint(i), lines, width))
			sizes, added = append(sizes, lines*(width+2)+30), added+lines
		}
		p := cut(t, iotest.HalfReader(strings.NewReader(whole.String())), limit, "")
		if want := (patchTotal{len(sizes), lineCounts{added, len(sizes)}}); p.Total != want {
			t.Fatalf("the total is %+v, want %+v, for\n%s", p.Total, want, &whole)
		}
		if p.Cut == (p.Text == whole.String()) || p.Cut && whole.Len() <= limit || len(p.Text) > limit+50*len(sizes) ||
			strings.Count(p.Text, "diff --git") != len(sizes) || !strings.HasSuffix(p.Text, "\n") {
			t.Fatalf("cut is %v, and of\n%s\nit kept\n%s", p.Cut, &whole, p.Text)
		}
		for i, file := range p.Files {
			if file.Cut && sizes[i] <= limit/len(sizes)/2 {
				t.Fatalf("a file of %d bytes was cut, among %v", sizes[i], sizes)
			}
		}
	}
}

func TestOneFileOfAPatchCanBeAskedFor(t *testing.T) {
	wanted := filePatch("b", 20, 5)
	p := cut(t, strings.NewReader(filePatch("a", 900, 5)+wanted+filePatch("c", 900, 5)), 300, "diff --git a/b b/b")
	if p.Text != wanted || p.Cut || p.Total.Added != 20 {
		t.Errorf("got %+v", p)
	}
}

func TestFilesPastTheLimitAreCounted(t *testing.T) {
	p := cut(t, strings.NewReader(strings.Repeat(filePatch("a", 2, 0), maxDiffFiles+5)), maxText, "")
	if len(p.Files) != maxDiffFiles || !p.Cut || p.Total.Files != maxDiffFiles+5 || p.Total.Added != 2*p.Total.Files {
		t.Errorf("%d files are listed, of %+v", len(p.Files), p.Total)
	}
}

func FuzzCutPatch(f *testing.F) {
	f.Add("# ignored: x\n"+filePatch("a", 3, 2)+"diff --git a/b b/b\nGIT binary patch\nliteral 1\nA+-\n\n", uint8(20))
	f.Add("diff --git a/long b/long", uint8(14))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		if p := cut(t, strings.NewReader(text), int(limit), ""); !p.Cut && p.Text != text {
			t.Errorf("%q is not marked as cut", p.Text)
		}
	})
}
