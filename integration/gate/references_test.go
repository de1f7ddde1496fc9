package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

const references = writeTier + "\nreferences = true\nlimits.reference_probe = 1\n"

func TestAReferenceStandsForItsCellOrForNothing(t *testing.T) {
	each(t, references, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "DROP TABLE customers", "CREATE TABLE customers (id integer PRIMARY KEY, email text, country varchar(2))",
			"INSERT INTO customers VALUES (1, 'hidden-"+strings.Repeat("x", 300)+"', 'BE'), (2, 'hidden-bob', 'BE'), (3, '', 'FR')")
		f.auto().want(f.query("SELECT email FROM customers ORDER BY id"), "ok", "r1.1.1", "r1.3.1")

		got, shown := f.approved("UPDATE customers SET country = 'NL' WHERE email = '${r1.1.1}'")
		f.want(got, "E_PLACEHOLDER")
		testkit.Contains(t, shown.whole(), "it will not run")
		f.wantStored("SELECT count(*) FROM customers WHERE country = 'NL'", "0")

		got, _ = f.approved("SELECT id FROM customers WHERE email = '${r1.3.1}'")
		f.wantRows(got, "[[3]]")
	})
}

func TestAReferenceToWhatIsNotText(t *testing.T) {
	f := newFixture(t, servers.Get(t, catalog.SQLite).Create(t, shop, "UPDATE customers SET email = '' WHERE id = 3"), references).auto()
	for i, value := range []string{"x'00ff'", "'hidden-' || char(0) || 'x'", "CAST(x'c328' AS text)"} {
		f.db.Exec(t, "UPDATE customers SET email = "+value+" WHERE id = 1")
		f.want(f.query("SELECT email FROM customers WHERE id = 1"), "ok")
		got, _ := f.approved(fmt.Sprintf("SELECT id FROM customers WHERE email = '${r%d.1.1}'", i+1))
		f.want(got, "E_PLACEHOLDER")
	}
}

func TestRepeatingAReferenceDoesNotHideProbing(t *testing.T) {
	f := onSQLite(t, references).auto()
	f.want(f.query("SELECT email FROM customers ORDER BY id"), "ok")
	f.approved("SELECT id FROM customers WHERE email IN ('${r1.1.1}', '${r1.1.1}')")
	_, shown := f.approved("SELECT id FROM customers WHERE email IN ('${r1.2.1}', '${r01.2.1}')")
	testkit.Contains(t, shown.whole(), "one by one")
}

func TestATypedValueIsInNoLabel(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const count = "(SELECT count(*) FROM customers WHERE email = '${who}')"
		for _, sql := range []string{
			"SELECT * FROM (SELECT " + count + ") t", "WITH t AS (SELECT " + count + ") SELECT t.* FROM t", "SELECT " + count + " UNION ALL SELECT 2",
		} {
			f.secrets <- "hidden-ann"
			got, shown := f.approved(sql)
			lacks(t, f.want(got, "ok").all+shown.whole()+f.screen(), "hidden-")
		}
	})
}
