package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
)

func TestMain(m *testing.M) { drive.Main(m) }

var repository = os.DirFS(filepath.Join("..", ".."))

// page is a Markdown file, by its path from the repository's root.
type page struct{ path, text string }

var (
	fence  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inline = regexp.MustCompile("`([^`]+)`")
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) (all []page) {
	top, _ := fs.Glob(repository, "*.md")
	docs, _ := fs.Glob(repository, "docs/*.md")
	for _, path := range slices.Concat(top, docs) {
		all = append(all, page{path, read(t, path)})
	}
	return all
}

// each runs check on what find gives for every page, and fails if that is nothing at all.
func each(t *testing.T, find func(page) []string, check func(p page, found string)) {
	t.Helper()
	count := 0
	for _, p := range pages(t) {
		for _, found := range find(p) {
			count++
			check(p, found)
		}
	}
	if count == 0 {
		t.Error("the manual has nothing of this kind")
	}
}

// captures returns the last group of each match.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[len(match)-1])
	}
	return found
}

func matching(pattern string) func(page) []string {
	compiled := regexp.MustCompile(pattern)
	return func(p page) []string { return captures(compiled, p.text) }
}

func blocks(languages ...string) func(page) []string {
	return func(p page) (found []string) {
		for _, match := range fence.FindAllStringSubmatch(p.text, -1) {
			if slices.Contains(languages, match[1]) {
				found = append(found, match[2])
			}
		}
		return found
	}
}

func (p page) prose() string { return fence.ReplaceAllString(p.text, "") }

// code returns the code spans of the prose.
func (p page) code() []string { return captures(inline, p.prose()) }

// script returns the lines of the shell blocks, joined where they continue, with no prompt or comment.
func (p page) script() (lines []string) {
	for _, block := range blocks("sh", "console")(p) {
		for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", "")) {
			line, _, _ = strings.Cut(line, "# ")
			lines = append(lines, strings.TrimSpace(strings.TrimPrefix(line, "$ ")))
		}
	}
	return lines
}
