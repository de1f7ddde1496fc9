package setup

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
)

// ParseTarget reads a SQLite file's name or a database URL. No error quotes a URL.
func ParseTarget(project files.Project, target string) (Draft, error) {
	target = strings.TrimSpace(target)
	// Frameworks write an empty password as user:@host.
	if files.HoldsSecret(regexp.MustCompile(`(//[^/:@]*):@([^@]*)$`).ReplaceAllString(target, "$1@$2")) {
		return Draft{}, files.ErrSecret
	}
	engine, rest := splitURL(target)
	switch {
	case engine == catalog.SQLite:
		return fileDraft(project, sqlitePath(rest))
	case engine != "":
		return serverDraft(engine, rest)
	case strings.Contains(target, "://"):
		return Draft{}, errBadURL
	}
	return fileDraft(project, target)
}

// sqlitePath reads what follows the scheme in a SQLite URL. Tools disagree on whether
// sqlite:///name starts at the root or here, so it is taken as the one that exists.
func sqlitePath(rest string) string {
	path, _, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
	if unescaped, err := url.PathUnescape(path); err == nil && !isSQLite(path) {
		path = unescaped
	}
	relative := strings.TrimPrefix(path, "/")
	if !isSQLite(path) && isSQLite(relative) {
		return relative
	}
	return path
}

func fileDraft(project files.Project, name string) (Draft, error) {
	path, err := files.ExpandHome(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return Draft{}, fmt.Errorf("want a SQLite file, or a URL such as postgres://USER@HOST/DATABASE: %w", err)
	}
	if !isSQLite(path) {
		return Draft{}, fmt.Errorf("%s is not a SQLite database that this account can read", path)
	}
	if relative, err := filepath.Rel(project.Root, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return Draft{Engine: string(catalog.SQLite), Path: path}, nil
}

func isSQLite(path string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return err == nil && (len(head) == 0 || string(head) == magic)
}

// Adopt returns the project's profile for a draft's database, and adds one if there is none.
func Adopt(dialog *Dialog, project files.Project, draft Draft) (name string, err error) {
	config, err := policy.Load(project)
	if err != nil {
		return "", err
	}
	var taken []string
	for _, other := range config.Names() {
		taken = append(taken, strings.ToLower(other))
		profile, err := config.Profile(other)
		switch {
		case err != nil || !draft.reaches(project, profile):
		case profile.Production:
			return "", fmt.Errorf(
				"that database is the production profile %s, which needs the console account: run `locksql setup`", other)
		case profile.User == draft.User && profile.Database == draft.Database &&
			(draft.TLS == "" || draft.TLS == string(profile.TLS)) && cmp.Or(draft.Name, other) == other:
			name = cmp.Or(name, other)
		}
	}
	if name != "" {
		return name, nil
	}
	draft.Name = cmp.Or(draft.Name, freeName(taken))
	_, err = dialog.AddProfile(project, draft)
	return draft.Name, err
}

func (d Draft) reaches(project files.Project, profile *policy.Profile) bool {
	if d.IsFile() {
		path, _ := filepath.EvalSymlinks(profile.Path)
		return path == d.Path || path == filepath.Join(project.Root, d.Path)
	}
	port := cmp.Or(d.Port, strconv.Itoa(policy.UsualPort(catalog.Engine(d.Engine))))
	sameDatabase := profile.Database == d.Database || profile.Database == "" || d.Database == ""
	sameHost := strings.EqualFold(profile.Host, d.Host) || isLoopback(profile.Host) && isLoopback(d.Host)
	return sameHost && strconv.Itoa(profile.Port) == port &&
		sameDatabase && !profile.UsesSSH() && profile.ProxyCommand == nil
}

func isLoopback(host string) bool { return host == "127.0.0.1" || strings.EqualFold(host, "localhost") }
