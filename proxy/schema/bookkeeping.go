package schema

import (
	"slices"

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
	"SequelizeMeta":        {"name"},
}

// ruling gives those labels a plain rule where migrations are run. Like a rule with a star, it yields to the scan.
func (s *Snapshot) ruling(name catalog.ColumnName) catalog.Ruling {
	ruling, profile := s.Rules.Ruling(name), s.Profile()
	if profile.Tier >= syntax.TierDDL && !profile.Production && !ruling.Plain && !ruling.AllowWildcard &&
		slices.Contains(bookkeeping[name.Table], name.Column) {
		ruling.Plain, ruling.Starred = true, true
	}
	return ruling
}
