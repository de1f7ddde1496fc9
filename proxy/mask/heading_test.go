package mask

import (
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// shownColumns is a front end that keeps only the heading.
type shownColumns struct {
	Output
	columns []Column
}

func (s *shownColumns) Columns(columns []Column) error {
	s.columns = columns
	return nil
}

// The engine is played here, since no real one is known to disagree with the analyzer.
func TestTheEnginesHeadingIsASecondCheck(t *testing.T) {
	customers := &catalog.Relation{
		Name: catalog.Name{Schema: "main", Table: "customers"}, Kind: catalog.Table,
		Columns: []catalog.Column{{Name: "country"}, {Name: "email"}},
	}
	schema := &catalog.Catalog{Engine: catalog.SQLite, SearchPath: []string{"main"}, Relations: []*catalog.Relation{customers}}
	classes := analyzer.New(schema, analyzer.Config{
		Tier: syntax.TierRead, MaxRows: 1,
		Finding: func(catalog.ColumnName) catalog.Finding { return catalog.Finding{State: catalog.Scanned} },
		Ruling: func(name catalog.ColumnName) catalog.Ruling {
			return catalog.Ruling{Mask: map[string]catalog.MaskMode{"email": catalog.MaskRedact}[name.Column]}
		},
	})
	analysis, err := classes.Analyze("SELECT * FROM customers LIMIT 1", false)
	if err != nil {
		t.Fatal(err)
	}
	country, email, shown := wire.Column{Name: "country"}, wire.Column{Name: "email"}, &shownColumns{}
	rows := New(Options{Analysis: analysis, Analyzer: classes}, shown)
	for _, heading := range [][]wire.Column{{country}, {country, email, email}, {email, country}} {
		if err := rows.Columns(heading); err == nil || shown.columns != nil {
			t.Errorf("%v: %v", heading, err)
		}
	}

	country.Origin, email.Origin = customers.ColumnName("email"), customers.ColumnName("country")
	if err := rows.Columns([]wire.Column{country, email}); err != nil || !shown.columns[0].Masked || !shown.columns[1].Masked {
		t.Errorf("an origin adds a mask and lifts none: %+v, %v", shown.columns, err)
	}
}
