package manual

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func exists(name string) bool {
	_, err := fs.Stat(repository, path.Clean(name))
	return err == nil
}

// anchors returns the ids that a renderer gives to a page's headings.
func (p page) anchors() (ids []string) {
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, heading := range captures(regexp.MustCompile(`(?m)^#+ (.*)`), p.prose()) {
		ids = append(ids, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return ids
}

func TestLinksResolve(t *testing.T) {
	each(t, matching(`\]\(([^):]+)\)`), func(p page, link string) {
		file, anchor, _ := strings.Cut(link, "#")
		target := p.path
		if file != "" {
			target = path.Join(path.Dir(p.path), file)
		}
		if !exists(target) || anchor != "" && !slices.Contains(page{text: read(t, target)}.anchors(), anchor) {
			t.Errorf("%s: the link %s leads nowhere", p.path, link)
		}
	})
}

func TestEveryPageIsLinked(t *testing.T) {
	all := pages(t)
	for _, p := range all {
		linksHere := func(other page) bool { return strings.Contains(other.text, path.Base(p.path)+")") }
		if path.Dir(p.path) == "docs" && !slices.ContainsFunc(all, linksHere) {
			t.Errorf("no link to %s", p.path)
		}
	}
}

func TestNamedFilesExist(t *testing.T) {
	const inTree = "(?:`| \\./)((?:analyzer|cmd|console|hub|integration|internal|mcp|packaging|proxy|scripts|wire)/[\\w./-]*)"
	each(t, matching(inTree), func(p page, name string) {
		if !exists(strings.TrimSuffix(name, "...")) {
			t.Errorf("%s: there is no %s", p.path, name)
		}
	})
}

func TestNamedMakeTargetsExist(t *testing.T) {
	makefile := read(t, "Makefile")
	each(t, matching("(?m)(?:^|`)make (\\w+)(?:[ `]|$)"), func(p page, target string) {
		if !strings.Contains(makefile, "\n"+target+":") {
			t.Errorf("%s: there is no target %s", p.path, target)
		}
	})
}

// testsUnder returns the tests, benchmarks and fuzz targets in a folder and below it.
func testsUnder(t *testing.T, folder string) (names []string) {
	declared := regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz)\w+)`)
	err := fs.WalkDir(repository, folder, func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, "_test.go") {
			names = append(names, captures(declared, read(t, name))...)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return names
}

func TestNamedTestsExist(t *testing.T) {
	all := testsUnder(t, ".")
	each(t, matching("`((?:Test|Benchmark|Fuzz)[A-Z]\\w+)`"), func(p page, name string) {
		if !slices.Contains(all, name) {
			t.Errorf("%s: there is no %s", p.path, name)
		}
	})
	folder, selector := regexp.MustCompile(` \./([\w/]*\w)`), regexp.MustCompile(`-(?:run|bench) '?([A-Z][\w|$]*)`)
	each(t, matching("go test [^`\n]*"), func(p page, command string) {
		for _, patterns := range captures(selector, command) {
			var names []string
			for _, name := range captures(folder, command) {
				names = append(names, testsUnder(t, name)...)
			}
			for pattern := range strings.SplitSeq(patterns, "|") {
				if !slices.ContainsFunc(names, regexp.MustCompile(pattern).MatchString) {
					t.Errorf("%s: %s selects nothing in `%s`", p.path, pattern, command)
				}
			}
		}
	})
}

// Tests beside the code hold these two pages to the keys and the codes.
func TestNamedKeysAndCodesAreDefined(t *testing.T) {
	for definitions, pattern := range map[string]string{
		"docs/configuration.md": "`((?:limits|auto|ssh)\\.[a-z_]+)[` ]",
		"docs/sql.md":           `\bE_[A-Z_]+`,
	} {
		table := read(t, definitions)
		each(t, matching(pattern), func(p page, name string) {
			if !regexp.MustCompile("\\| `?" + regexp.QuoteMeta(name) + "`? \\|").MatchString(table) {
				t.Errorf("%s: %s has no row for %s", p.path, definitions, name)
			}
		})
	}
}
