package scan

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

// scanNames scans a table that has no row. A column is written name[:type].
func scanNames(t *testing.T, table string, columns ...string) Findings {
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
	}).Findings
}

// reasonByName scans one column, written [table.]name[:type].
func reasonByName(t *testing.T, text string) Reason {
	t.Helper()
	table, column, qualified := strings.Cut(text, ".")
	if !qualified {
		table, column = "t", text
	}
	for _, finding := range scanNames(t, table, column) {
		if finding.Advice == Mask || finding.Advice == Quasi {
			return finding.Reason
		}
	}
	return ""
}

func TestNames(t *testing.T) {
	for want, names := range map[Reason]string{
		Email: `email EMail e_mail emailAddress EMAIL_ADDR contact_mail workemail sbCustEmail email2 courriel adresse_mail
			e-mailadres EMailAdresse correo_electronico posta_elettronica user_email_normalized company_email
			confirmed_email 邮箱 メールアドレス эл_почта البريد`,
		Phone: `phone homePhone tel_no TelNr mobile:bigint fax téléphone num_tel telefoonnummer gsm Telefonnummer handynummer
			teléfono móvil cellulare telemóvel celular users.cell phones.number 手机号 電話番号 휴대폰번호 номер_телефона رقم_الهاتف`,
		PersonName: `first_name lastName FNAME surname prénom nom_de_famille voornaam achternaam Vorname Nachname apellido_paterno
			cognome sobrenome customers.name users.full_name users.display_name orders.customer_name orders.billing_name custname
			clients.nom klanten.naam kunden.name clientes.nombre utenti.nome tblCustomer.Name cardholder_name orders.nom_client
			客户.名称 客户姓名 氏名 фамилия клиенты.имя nazwisko soyadı sbcustname authorname`,
		UserName: `username user_name users.login gebruikersnaam Benutzername nombre_usuario users.handle`,
		Street: `address address_line1 addr1 street billing_address adresse straatnaam Straße dirección indirizzo endereço
			addresses.line_1`,
		Location:   `users.latitude:real drivers.last_lng:real users.home:point`,
		Device:     `ip ip_address last_login_ip clientIP remote_addr last_sign_in_ip source_ip mac_address imei`,
		Identity:   `ssn passport_no national_id tax_id numéro_sécu rijksregisternummer bsn:integer steuer_id dni codice_fiscale 身份证号 cpf`,
		Account:    `iban card_number:bigint creditCard cvv rekeningnummer Kontonummer numero_tarjeta`,
		Password:   `password password_hash encrypted_password passwd pwd mot_de_passe wachtwoord Passwort contraseña senha pass_crypted 密码 hasło password:blob`,
		Secret:     `api_key client_secret access_token token totp_seed provider_token sessions.id:uuid otp_codes.code:integer private_key:blob`,
		Pay:        `salary:numeric salaire_brut:numeric Gehalt:numeric`,
		BirthDate:  `birth_date:date dateOfBirth:date dob birthday date_naissance:date geboortedatum Geburtsdatum fecha_nacimiento data_di_nascita`,
		PostalCode: `zip zip_code:integer postal_code code_postal postcode PLZ código_postal clienti.cap cep`,
		Gender:     `gender sex sexe geslacht Geschlecht sexo sesso clients.genre`,
		"": `product.name products.full_name name product_name file_name filename users.company_name users.role_name user_roles.name
			email_verified email_verified:boolean emailVerifiedAt:timestamp password_changed_at:timestamp password_changed_at
			is_mobile has_phone phone_type tipo_telefono email_subject email_count:integer address_id:integer address_type
			microphone hotel detail description ship zip_file_count:integer tracks.genre market_cap:numeric secretary token_type
			journalname 商品名称 sessions.user_id:uuid first_seen stores.address airports.latitude:real input_tokens:integer username_changed_at passed orders.line users.product_line city 123 _`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := reasonByName(t, name); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

func TestApplicationSchemas(t *testing.T) {
	text, err := os.ReadFile("testdata/applications.txt")
	testkit.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		var columns []string
		for _, field := range fields[1:] {
			columns = append(columns, strings.TrimLeft(field, "!~"))
		}
		marks := map[string]string{}
		for name, finding := range scanNames(t, fields[0], columns...) {
			marks[name.Column] = map[Advice]string{Mask: "!", Quasi: "~"}[finding.Advice]
		}
		for i, column := range columns {
			if name, _, _ := strings.Cut(column, ":"); marks[name]+column != fields[1+i] {
				t.Errorf("%s: got %s, want %s", fields[0], marks[name]+column, fields[1+i])
			}
		}
	}
}
