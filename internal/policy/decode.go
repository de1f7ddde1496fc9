package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
)

const (
	presetKey = "auto.preset"
	fullAuto  = "full-auto"
)

// written is a profile as a document holds it.
type written struct {
	name  string
	table files.Node
	// file is set for a profile of a config.
	file files.Path
	// nodes holds each key that is there, by its dotted name, and each sub-table.
	nodes map[string]files.Node
	// own, in an import, supplies the keys that a shared file leaves to each user.
	own *Profile
	// approved says that this is a stored policy, where a missing key is one that a later release added.
	approved bool
}

// gather finds the keys of a profile's table, which may also hold the extra ones.
func gather(name string, table files.Node, extra ...string) (written, error) {
	w := written{name: name, table: table}
	if err := checkName(name); err != nil {
		return w, table.Errorf("%w", err)
	}
	known := map[string][]string{"": extra, "auto": {"preset"}}
	for _, k := range keys() {
		section, leaf := splitKey(k.name)
		known[section] = append(known[section], leaf)
	}
	for _, name := range retiredKeys {
		section, leaf := splitKey(name)
		known[section] = append(known[section], leaf)
	}
	sections := slices.Sorted(maps.Keys(known))[1:]
	if err := misplaced(table, known, sections); err != nil {
		return w, err
	}
	top, err := table.Fields(slices.Concat(known[""], sections)...)
	if err != nil {
		return w, err
	}
	w.nodes = top
	for _, section := range sections {
		if section == "auto" && top[section].IsText() {
			w.nodes[presetKey] = top[section]
			continue
		}
		fields, err := top[section].Fields(known[section]...)
		if err != nil {
			return w, err
		}
		for leaf, node := range fields {
			w.nodes[section+"."+leaf] = node
		}
	}
	return w, nil
}

// misplaced explains the commonest slip: a key above or below the wrong table header.
func misplaced(table files.Node, known map[string][]string, sections []string) error {
	entries, _ := table.Entries()
	for _, entry := range entries {
		name := strings.ToLower(entry.Key())
		for _, section := range sections {
			if slices.Contains(known[section], name) && !slices.Contains(known[""], name) {
				return entry.Errorf("this key belongs in the profile's %s table", section)
			}
		}
		inner, _ := entry.Entries()
		for _, leaf := range inner {
			leafName := strings.ToLower(leaf.Key())
			if slices.Contains(sections, name) && slices.Contains(known[""], leafName) &&
				!slices.Contains(known[name], leafName) {
				return leaf.Errorf("this key belongs to the profile itself; move it above the %s table", name)
			}
		}
	}
	return nil
}

func splitKey(name string) (section, leaf string) {
	section, leaf, found := strings.Cut(name, ".")
	if found {
		return section, leaf
	}
	return "", name
}

// names reports whether the document gives a key a value.
func (w written) names(key string) bool { return !isUnset(w.nodes[key]) }

// resolve reads each key, or takes its default.
func (w written) resolve() (*Profile, error) {
	preset := w.nodes[presetKey]
	if !isUnset(preset) {
		if _, err := choice(fullAuto).read(preset); err != nil {
			return nil, preset.Errorf(`the only preset is %q; give other rules one by one in the auto table, `+
				`as read = "ask"`, fullAuto)
		}
	}
	p := &Profile{Name: w.name}
	for _, k := range keys() {
		node := w.nodes[k.name]
		section, leaf := splitKey(k.name)
		switch {
		case !k.appliesTo(p) && isUnset(node):
			continue
		case !k.appliesTo(p):
			return nil, node.Errorf("this key needs %s", k.only.needs)
		case w.approved && isUnset(node) && k.setFormer(p):
			continue
		case section == "auto" && isUnset(node) && !isUnset(preset):
			*p.Auto.rule(Action(leaf)) = RuleAuto
			continue
		case w.own != nil && k.sharing != shared && isUnset(node):
			k.copy(p, w.own)
			continue
		}
		if err := k.read(p, node); err != nil {
			return nil, err
		}
		if k.required && k.isZero(p) {
			return nil, w.table.Errorf("%s is missing", k.name)
		}
	}
	return p, nil
}

// profile resolves the keys and checks that they fit together.
func (w written) profile() (*Profile, error) {
	p, err := w.resolve()
	if err != nil {
		return nil, err
	}
	name, problem := p.conflict()
	switch {
	case problem == "":
		return p, nil
	case w.nodes[name].Present():
		return nil, w.nodes[name].Errorf("%s", problem)
	}
	return nil, w.table.Errorf("%s: %s", name, problem)
}

// conflict returns a key that does not fit the others, and why.
func (p *Profile) conflict() (name, problem string) {
	switch {
	case p.Engine == catalog.SQLite && (p.Credentials == CredentialsVault || p.Credentials == CredentialsCommand):
		return "credentials", "SQLite takes no credentials"
	case p.TLSCert != "" && p.TLSKey == "":
		return "tls_cert", "a client certificate needs tls_key too"
	case p.TLSCert == "" && p.TLSKey != "":
		return "tls_key", "a client key needs tls_cert too"
	case p.TLS == TLSVerifyCA && p.TLSCA == "":
		return "tls", "verify-ca needs tls_ca, since anyone can get a certificate from a public authority; " +
			"or use verify-full"
	case p.Production && !p.IsLocal() && (p.TLS == TLSDisable || p.TLS == TLSPrefer):
		return "tls", "a production profile on a remote host needs verify-full, verify-ca or require"
	case p.Production && p.MaskedWrites == MaskedWritesLiterals:
		return "masked_writes", "a production profile never writes literals into masked columns"
	case p.Limits.IdleTimeout > p.Limits.MaxSession:
		return "limits.idle_timeout", "it is longer than limits.max_session (" + ShortDuration(p.Limits.MaxSession) + ")"
	}
	return "", ""
}

// table is a document under construction, for the TOML and JSON encoders.
type table map[string]any

// encode returns the profile's keys that apply, hold something and are wanted.
func (p *Profile) encode(wanted func(*key) bool) table {
	top := table{}
	for _, k := range keys() {
		if !p.has(&k) || !wanted(&k) {
			continue
		}
		into := top
		section, leaf := splitKey(k.name)
		if section != "" {
			if top[section] == nil {
				top[section] = table{}
			}
			into, _ = top[section].(table)
		}
		into[leaf] = k.encoded(p)
	}
	return top
}

// has is false for a key that does not apply, and for an empty name or command.
func (p *Profile) has(k *key) bool {
	return k.appliesTo(p) && (k.part == guard && k.sharing == shared || !k.isZero(p))
}

func everyKey(*key) bool { return true }
