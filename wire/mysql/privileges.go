package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// privilegeTiers gives the lowest tier that needs a privilege; any other takes tier admin.
var privilegeTiers = map[string]syntax.Tier{
	"USAGE": syntax.TierRead, "SELECT": syntax.TierRead, "SHOW VIEW": syntax.TierRead, "SHOW DATABASES": syntax.TierRead,
	"INSERT": syntax.TierWrite, "UPDATE": syntax.TierWrite, "DELETE": syntax.TierWrite,
	"CREATE": syntax.TierDDL, "ALTER": syntax.TierDDL, "DROP": syntax.TierDDL, "INDEX": syntax.TierDDL,
	"REFERENCES": syntax.TierDDL, "CREATE VIEW": syntax.TierDDL, "TRIGGER": syntax.TierDDL,
}

func (c *conn) Privileges(ctx context.Context) ([]wire.Privilege, error) {
	var privileges []wire.Privilege
	err := c.call(ctx, 0, func() error {
		return c.run(&request{sql: "SHOW GRANTS", each: func(r row) { privileges = append(privileges, readGrant(r.text(0))...) }})
	})
	return privileges, err
}

// readGrant reads one line of SHOW GRANTS. It quotes nothing after TO, where MariaDB prints the password's hash.
func readGrant(line string) []wire.Privilege {
	tokens := slices.Collect(syntax.Tokens(syntax.MySQL, line))
	find := func(word string) int {
		return slices.IndexFunc(tokens, func(t syntax.Token) bool { return t.Kind == syntax.TokenWord && t.Text == word })
	}
	between := func(from, to int) string { return strings.TrimSpace(line[tokens[from].Span.End:tokens[to].Span.Start]) }
	admin := func(description string) wire.Privilege {
		return wire.Privilege{Description: description, Tier: syntax.TierAdmin}
	}
	on, to := find("ON"), find("TO")
	switch {
	case find("REVOKE") == 0 || find("SET") == 0:
		return nil // a partial revoke, or the default among roles already listed
	case find("GRANT") != 0 || to < 0 && find("PROXY") != 1 && on >= 0:
		return []wire.Privilege{admin("a grant that could not be read")}
	case find("PROXY") == 1:
		return []wire.Privilege{admin("PROXY for another account")}
	case on < 0 || on > to:
		roles, _, _ := strings.Cut(strings.TrimPrefix(line, "GRANT "), " TO ")
		return []wire.Privilege{admin("the role " + roles)}
	}
	var privileges []wire.Privilege
	for _, name := range privilegeNames(tokens[1:on]) {
		tier, known := privilegeTiers[name]
		if !known {
			tier = syntax.TierAdmin
		}
		if tier > syntax.TierRead {
			privileges = append(privileges, wire.Privilege{Description: name + " on " + between(on, to), Tier: tier})
		}
	}
	if strings.Contains(line[tokens[to].Span.End:], " GRANT OPTION") {
		privileges = append(privileges, admin("GRANT OPTION on "+between(on, to)))
	}
	return privileges
}

// privilegeNames reads a list such as SELECT (`a`, `b`), SHOW VIEW.
func privilegeNames(tokens []syntax.Token) []string {
	names := []string{""}
	inColumns := false
	for _, token := range tokens {
		sign := token.Kind == syntax.TokenSign
		switch {
		case sign && (token.Text == "(" || token.Text == ")"):
			inColumns = token.Text == "("
		case inColumns:
		case sign:
			names = append(names, "")
		default:
			names[len(names)-1] = strings.TrimSpace(names[len(names)-1] + " " + token.Text)
		}
	}
	return names
}

// grantPatternEscaper keeps a database's name from matching others: GRANT reads _ and % as wildcards.
var grantPatternEscaper = strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`)

func (c *conn) ReadOnlyAccountSQL() string {
	database := syntax.MySQL.QuoteName(grantPatternEscaper.Replace(cmp.Or(c.target.Database, "DATABASE")))
	return fmt.Sprintf("CREATE USER 'locksql_reader'@'%%' IDENTIFIED BY 'choose a password';\n"+
		"GRANT SELECT, SHOW VIEW ON %s.* TO 'locksql_reader'@'%%';", database)
}
