package policy

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// appendProfiles adds profiles to a config file, which may be empty. It leaves
// defaults out, so that they go on following `production`.
func appendProfiles(file []byte, profiles map[string]*Profile) ([]byte, error) {
	var out bytes.Buffer
	out.Write(file)
	if len(file) == 0 {
		fmt.Fprintf(&out, "version = %d\n", configFormat)
	}
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		p, header := profiles[name], "profiles."+name
		if strings.Contains(name, ".") {
			header = "profiles." + strconv.Quote(name)
		}
		encoded := p.encode(func(k *key) bool { return !k.isDefault(p) })
		for _, section := range []string{"", "ssh", "auto", "limits"} {
			if section != "" && encoded[section] == nil {
				continue
			}
			fmt.Fprintf(&out, "\n[%s]\n", strings.TrimSuffix(header+"."+section, "."))
			if err := p.renderSection(&out, section); err != nil {
				return nil, err
			}
		}
	}
	return out.Bytes(), nil
}

// renderSection writes key by key, since the encoder would sort them.
func (p *Profile) renderSection(out *bytes.Buffer, section string) error {
	for _, k := range keys() {
		within, leaf := splitKey(k.name)
		if within == section && p.has(&k) && !k.isDefault(p) {
			if err := toml.NewEncoder(out).Encode(table{leaf: k.encoded(p)}); err != nil {
				return err
			}
		}
	}
	return nil
}
