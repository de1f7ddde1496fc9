package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/setup/agents"
)

// DefaultName is the name of a profile that was given none.
const DefaultName = "dev"

// Reasons that a profile is not added, besides files.ErrSecret.
var (
	ErrInvalid = errors.New("the profile is not valid")
	ErrExists  = errors.New("nothing was written")
)

// Draft is a profile as it was typed. Empty fields are left to their defaults.
type Draft struct {
	Name, Engine, Path              string
	Host, Port, User, Database, TLS string
	TLSCA, Credentials, VaultPath   string
	Production                      bool
}

// IsFile reports whether the database is a file, which has no login.
func (d Draft) IsFile() bool { return strings.EqualFold(d.Engine, string(catalog.SQLite)) }

func (d Draft) text() string {
	name := d.Name
	if !regexp.MustCompile(`^[\w-]+$`).MatchString(name) {
		name = agents.Quote(name)
	}
	text := "[profiles." + name + "]\n"
	for _, pair := range [][2]string{
		{"engine", strings.ToLower(d.Engine)}, {"path", d.Path}, {"host", d.Host},
		{"port", d.Port}, {"user", d.User}, {"database", d.Database},
		{"tls", d.TLS}, {"tls_ca", d.TLSCA}, {"credentials", d.Credentials}, {"vault_path", d.VaultPath},
	} {
		key, value := pair[0], strings.TrimSpace(pair[1])
		if number, err := strconv.Atoi(value); key == "port" && err == nil {
			text += fmt.Sprintf("port = %d\n", number)
		} else if value != "" {
			text += key + " = " + agents.Quote(value) + "\n"
		}
	}
	if d.Production {
		text += "production = true\n"
	}
	return text
}

// Check applies the console's own rules. Its error names a flag, and quotes no value.
func (d Draft) Check() error {
	if err := checkName(d.Name); err != nil {
		return fmt.Errorf("%w: --profile: %w", ErrInvalid, err)
	}
	if strings.EqualFold(d.Credentials, string(policy.CredentialsCommand)) {
		return fmt.Errorf("%w: --credentials: a command goes in the config file, as password_command", ErrInvalid)
	}
	err := d.load()
	if err == nil {
		return nil
	}
	flag := func(key string) string { return "--" + strings.ReplaceAll(key, "_", "-") }
	absent, missing := strings.CutSuffix(cause(err).Error(), " is missing")
	if missing {
		return fmt.Errorf("%w: %s is missing", ErrInvalid, flag(absent))
	}
	key := regexp.MustCompile(`^\S+ profiles\.\S+\.(\w+): `).FindStringSubmatch(err.Error())
	if key != nil {
		return fmt.Errorf("%w: %s: %w", ErrInvalid, flag(key[1]), cause(err))
	}
	return fmt.Errorf("%w: %w", ErrInvalid, cause(err))
}

func checkName(name string) error {
	return cause(Draft{Name: name, Engine: string(catalog.SQLite), Path: "/any"}.load())
}

// freeName is the name offered for a new profile. taken is in lower case.
func freeName(taken []string) string {
	name := DefaultName
	for n := 2; slices.Contains(taken, name); n++ {
		name = DefaultName + strconv.Itoa(n)
	}
	return name
}

func (d Draft) load() error { return policy.CheckConfig("draft", []byte(d.text())) }

// cause drops the place in a file that was never written.
func cause(err error) error { return cmp.Or(errors.Unwrap(err), err) }

// AddProfile appends a profile to the project's config, if the result loads, and returns that file.
func AddProfile(project files.Project, draft Draft) (files.Path, error) {
	path, err := project.Config()
	if err == nil {
		err = draft.Check()
	}
	if err != nil {
		return path, err
	}
	return path, path.Update(0o644, func(old []byte) ([]byte, error) {
		text, err := files.Text(old)
		if err == nil {
			err = policy.CheckConfig(path.String(), text)
		}
		if err != nil {
			return nil, err
		}
		if slices.Contains(profileNames(text), strings.ToLower(draft.Name)) {
			return nil, fmt.Errorf("profile %s is already in %s: %w", draft.Name, path, ErrExists)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			text = []byte(configHead)
		}
		text = agents.Append(text, draft.text())
		return text, policy.CheckConfig(path.String(), text)
	})
}

// AddProfile also says where the profile went.
func (d *Dialog) AddProfile(project files.Project, draft Draft) (files.Path, error) {
	path, err := AddProfile(project, draft)
	if err == nil {
		d.Say("Added the profile %s to %s", draft.Name, path)
	}
	return path, err
}

// ProfileNames lists, in lower case, the profiles of the project's own config, and fails if that does not load.
func ProfileNames(project files.Project) ([]string, error) {
	path, err := project.Config()
	if err != nil {
		return nil, err
	}
	text, _, err := path.ReadIfPresent()
	if err == nil {
		err = policy.CheckConfig(path.String(), text)
	}
	if err != nil {
		return nil, err
	}
	return profileNames(text), nil
}

// profileNames lists, in lower case, the profiles of a config that is known to load.
func profileNames(config []byte) (names []string) {
	root, _ := files.ParseTOML("", config)
	top, _ := root.Fields("version", "profiles")
	profiles, _ := top["profiles"].Entries()
	for _, profile := range profiles {
		names = append(names, strings.ToLower(profile.Key()))
	}
	return names
}

const configHead = `# The databases that locksql may serve. This file holds no secret: commit it.
version = 1
`
