package analyzer

import (
	"testing"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
)

func TestALabelKeepsItsClassBesideAPattern(t *testing.T) {
	for form, label := range map[string]string{"databases": "Database (test%)", "tables": "Tables_in_shop (a/b%)"} {
		shown := &Analysis{Labelled: builtin.System(catalog.MariaDB, builtin.Shows, form)}
		if mask := shown.LabelledOutput(label, catalog.KindText).Mask; mask != "" {
			t.Errorf("%s has the mask %s", label, mask)
		}
	}
}
