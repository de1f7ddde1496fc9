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
	"PROCESS": syntax.TierRead, "SHOW_ROUTINE": syntax.TierRead, "SHOW CREATE ROUTINE": syntax.TierRead,
	"REPLICATION CLIENT": syntax.TierRead, "BINLOG MONITOR": syntax.TierRead, "SLAVE MONITOR": syntax.TierRead,
	"INSERT": syntax.TierWrite, "UPDATE": syntax.TierWrite, "DELETE": syntax.TierWrite,
	"CREATE": syntax.TierDDL, "ALTER": syntax.TierDDL, "DROP": syntax.TierDDL, "INDEX": syntax.TierDDL,
	"REFERENCES": syntax.TierDDL, "CREATE VIEW": syntax.TierDDL, "TRIGGER": syntax.TierDDL,
}

// Privileges judges a role by what it allows, whether or not it is active: the account can take it at any time.
func (c *conn) Privileges(ctx context.Context) ([]wire.Privilege, error) {
	var privileges []wire.Privilege
	showGrants := func(sql string) *request {
		return &request{sql: sql, each: func(r row) {
			for _, privilege := range readGrant(r.text(0)) {
				if !slices.Contains(privileges, privilege) {
					privileges = append(privileges, privilege)
				}
			}
		}}
	}
	err := c.call(ctx, 0, func() error {
		if c.flavour == mysqlFlavour {
			return c.showGrantsOnMySQL(showGrants)
		}
		return c.showGrantsOnMariaDB(showGrants)
	})
	return privileges, err
}

func (c *conn) showGrantsOnMySQL(showGrants func(sql string) *request) error {
	var roles []string
	listRoles := &request{sql: "SHOW GRANTS", each: func(r row) {
		names := grantedRoles(r.text(0))
		if names != "" {
			roles = append(roles, names)
		}
	}}
	err := c.run(showGrants("SHOW GRANTS"), listRoles)
	if err != nil || roles == nil {
		return err
	}
	return c.run(showGrants("SHOW GRANTS FOR CURRENT_USER() USING " + strings.Join(roles, ", ")))
}

// showGrantsOnMariaDB takes each role in turn, since an ordinary account sees only the grants of its present one.
func (c *conn) showGrantsOnMariaDB(showGrants func(sql string) *request) error {
	var requests []*request
	restore := &request{sql: "SET ROLE NONE"}
	err := c.run(showGrants("SHOW GRANTS"), &request{sql: "SELECT CURRENT_ROLE()", each: func(r row) {
		if !r[0].Null {
			restore.sql = "SET ROLE " + syntax.MySQL.QuoteName(r.text(0))
		}
	}}, &request{
		sql: "SELECT ROLE_NAME FROM information_schema.APPLICABLE_ROLES WHERE GRANTEE = CURRENT_USER()",
		each: func(r row) {
			take := &request{sql: "SET ROLE " + syntax.MySQL.QuoteName(r.text(0))}
			requests = append(requests, take, showGrants("SHOW GRANTS"))
		},
	})
	if err != nil || requests == nil {
		return err
	}
	err = c.run(append(requests, restore)...)
	if restore.err != nil {
		return c.lose(translate(restore.err))
	}
	return err
}

// grantedRoles returns the list of roles in a line of SHOW GRANTS, as the server quoted it, or "" for any other line.
func grantedRoles(line string) string {
	start := 0
	for token := range syntax.Tokens(syntax.MySQL, line) {
		switch {
		case token.Kind != syntax.TokenWord:
		case token.Text == "GRANT" && start == 0:
			start = token.Span.End
		case token.Text == "TO" && start > 0:
			return strings.TrimSpace(line[start:token.Span.Start])
		default:
			return ""
		}
	}
	return ""
}

// readGrant reads one line of SHOW GRANTS. It quotes nothing after TO, where MariaDB prints the password's hash.
func readGrant(line string) []wire.Privilege {
	tokens := slices.Collect(syntax.Tokens(syntax.MySQL, line))
	find := func(word string) int {
		return slices.IndexFunc(tokens, func(t syntax.Token) bool {
			return t.Kind == syntax.TokenWord && t.Text == word
		})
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
		roles := grantedRoles(line)
		if roles == "" || strings.HasSuffix(line, " WITH ADMIN OPTION") {
			return []wire.Privilege{admin("ADMIN OPTION on the role " + roles)}
		}
		return nil // the role's own grants are listed too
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
