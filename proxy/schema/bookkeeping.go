package schema

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// bookkeeping lists, by table, the labels by which migration tools look up their own records.
var bookkeeping = map[string][]string{
	"alembic_version":      {"version_num"},
	"ar_internal_metadata": {"key"},
	"auth_permission":      {"codename"},
	"django_content_type":  {"app_label", "model"},
	"django_migrations":    {"app", "name"},
	"django_site":          {"domain"},
	"knex_migrations":      {"name"},
	"schema_migrations":    {"version"},
	"sequelizemeta":        {"name"},
}

// ruling marks those labels where migrations are run. An engine may store a name in another case than it was given.
func (s *Snapshot) ruling(name catalog.ColumnName) catalog.Ruling {
	ruling, profile := s.Rules.Ruling(name), s.Profile()
	ruling.Label = profile.Tier >= syntax.TierDDL && !profile.Production && !ruling.Plain && !ruling.AllowWildcard &&
		slices.Contains(bookkeeping[strings.ToLower(name.Table)], strings.ToLower(name.Column))
	return ruling
}
