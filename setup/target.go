package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/system"
)

var schemes = map[string]catalog.Engine{"postgres": catalog.Postgres, "postgresql": catalog.Postgres, "mysql": catalog.MySQL, "mariadb": catalog.MariaDB}

// ParseTarget reads a SQLite file's name or a database URL. No error quotes a URL.
func ParseTarget(project files.Project, target string) (Draft, error) {
	target = strings.TrimSpace(target)
	if files.HoldsSecret(target) {
		return Draft{}, files.ErrSecret
	}
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL {
		return fileDraft(project, target)
	}
	if scheme = strings.ToLower(scheme); scheme == "sqlite" || scheme == "file" {
		return fileDraft(project, rest)
	}
	address, err := url.Parse(target)
	if err != nil || schemes[scheme] == "" || address.Fragment != "" {
		return Draft{}, errors.New("want a SQLite file, or a URL such as postgres://USER@HOST:PORT/DATABASE, mysql://… or mariadb://…")
	}
	if _, given := address.User.Password(); given {
		return Draft{}, files.ErrSecret
	}
	draft := Draft{
		Engine: string(schemes[scheme]), Host: cmp.Or(address.Hostname(), "127.0.0.1"), Port: address.Port(),
		User: cmp.Or(address.User.Username(), system.Self()), Database: strings.TrimPrefix(address.Path, "/"),
	}
	options, err := url.ParseQuery(address.RawQuery)
	fields := map[string]*string{"sslmode": &draft.TLS, "tls": &draft.TLS, "host": &draft.Host, "socket": &draft.Host, "port": &draft.Port, "user": &draft.User}
	for name := range options {
		if field := fields[name]; field != nil {
			*field = options.Get(name)
		} else {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return Draft{}, errors.New("after the ?, a URL takes only sslmode, tls, host, socket, port and user; the rest goes in the profile")
	}
	return draft, nil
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
			return "", fmt.Errorf("that database is the production profile %s, which needs the console account: run `locksql setup`", other)
		case profile.User == draft.User && profile.Database == draft.Database && (draft.TLS == "" || draft.TLS == string(profile.TLS)) && cmp.Or(draft.Name, other) == other:
			name = cmp.Or(name, other)
		}
	}
	if name != "" {
		return name, nil
	}
	draft.Name = cmp.Or(draft.Name, freeName(taken))
	path, err := AddProfile(project, draft)
	if err == nil {
		dialog.Say("Added the profile %s to %s", draft.Name, path)
	}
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
	return sameHost && strconv.Itoa(profile.Port) == port && sameDatabase && !profile.UsesSSH() && profile.ProxyCommand == nil
}

func isLoopback(host string) bool { return host == "127.0.0.1" || strings.EqualFold(host, "localhost") }
