package scan

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
)

// scanNames scans a table that has no row. A column is written name[:type].
func scanNames(t *testing.T, table string, columns ...string) Result {
	t.Helper()
	relation := &catalog.Relation{Name: catalog.Name{Schema: "main", Table: table}, Kind: catalog.Table}
	for _, column := range columns {
		name, declared, _ := strings.Cut(column, ":")
		relation.Columns = append(relation.Columns, catalog.Column{Name: name, Type: declared})
	}
	return run(t, Config{
		Catalog: &catalog.Catalog{Engine: catalog.SQLite, Relations: []*catalog.Relation{relation}},
		Rules:   pii.Rules{}.Compile(),
		Read:    func(context.Context, wire.Statement, wire.RowSink) error { return nil },
	})
}

// reasonByName scans one column, written [table.]name[:type].
func reasonByName(t *testing.T, text string) string {
	t.Helper()
	table, column, qualified := strings.Cut(text, ".")
	if !qualified {
		table, column = "t", text
	}
	result := scanNames(t, table, column)
	for _, finding := range append(result.Masks, result.Quasi...) {
		return finding.Reason
	}
	return ""
}

func TestNames(t *testing.T) {
	for want, names := range map[category]string{
		emailAddress: `email EMail e_mail emailAddress EMAIL_ADDR contact_mail workemail sbCustEmail email2 courriel adresse_mail
			e-mailadres EMailAdresse correo_electronico posta_elettronica user_email_normalized company_email`,
		phoneNumber: `phone homePhone tel_no TelNr mobile:bigint fax téléphone num_tel telefoonnummer gsm Telefonnummer handynummer
			teléfono móvil cellulare telemóvel celular users.cell`,
		personName: `first_name lastName FNAME surname prénom nom_de_famille voornaam achternaam Vorname Nachname apellido_paterno
			cognome sobrenome customers.name users.full_name users.display_name orders.customer_name orders.billing_name custname
			clients.nom klanten.naam kunden.name clientes.nombre utenti.nome tblCustomer.Name cardholder_name orders.nom_client`,
		userName: `username user_name users.login gebruikersnaam Benutzername nombre_usuario users.handle`,
		streetAddress: `address address_line1 addr1 street billing_address adresse straatnaam Straße dirección indirizzo endereço
			addresses.line_1`,
		location:      `users.latitude:real drivers.last_lng:real users.home:point`,
		deviceAddress: `ip ip_address last_login_ip clientIP remote_addr mac_address imei`,
		identity:      `ssn passport_no national_id tax_id numéro_sécu rijksregisternummer bsn:integer steuer_id dni codice_fiscale cpf`,
		account:       `iban card_number:bigint creditCard cvv rekeningnummer Kontonummer numero_tarjeta`,
		password:      `password password_hash encrypted_password passwd pwd mot_de_passe wachtwoord Passwort contraseña senha password:blob`,
		secret:        `api_key client_secret access_token token totp_seed private_key:blob`,
		pay:           `salary:numeric salaire_brut:numeric Gehalt:numeric`,
		birthDate:     `birth_date:date dateOfBirth:date dob birthday date_naissance:date geboortedatum Geburtsdatum fecha_nacimiento data_di_nascita`,
		postalCode:    `zip zip_code:integer postal_code code_postal postcode PLZ código_postal clienti.cap cep`,
		gender:        `gender sex sexe geslacht Geschlecht sexo sesso clients.genre`,
		"": `product.name products.full_name name product_name file_name filename users.company_name users.role_name user_roles.name
			email_verified email_verified:boolean emailVerifiedAt:timestamp password_changed_at:timestamp password_changed_at
			is_mobile has_phone phone_type tipo_telefono email_subject email_count:integer address_id:integer address_type
			microphone hotel detail description ship zip_file_count:integer tracks.genre market_cap:numeric secretary token_type
			session_id stores.address airports.latitude:real input_tokens:integer username_changed_at birth_city passed orders.line users.product_line city 123 _`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := reasonByName(t, name); got != string(want) {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

func TestApplicationSchemas(t *testing.T) {
	text, err := os.ReadFile("testdata/applications.txt")
	must(t, err)
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		var columns []string
		for _, field := range fields[1:] {
			columns = append(columns, strings.TrimLeft(field, "!~"))
		}
		result, marks := scanNames(t, fields[0], columns...), map[string]string{}
		for mark, findings := range map[string][]Finding{"!": result.Masks, "~": result.Quasi} {
			for _, finding := range findings {
				marks[finding.Column.Column] = mark
			}
		}
		for i, column := range columns {
			if name, _, _ := strings.Cut(column, ":"); marks[name]+column != fields[1+i] {
				t.Errorf("%s: got %s, want %s", fields[0], marks[name]+column, fields[1+i])
			}
		}
	}
}
