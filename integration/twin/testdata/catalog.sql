-- {a|b} is a value that differs between the twins. Each is in a definition, and must reach no answer.
CREATE TABLE people (id integer PRIMARY KEY, email varchar(80) DEFAULT '{Quorx Zelda|Vex Abe Moorland}', salary integer DEFAULT {9182736|4455}, note varchar(200) DEFAULT '{nyxq@qorvath.example|cqw@plinth.example}', total integer CHECK (total > 0), CONSTRAINT known CHECK (email <> '{Ambrosq|O''Yarrowq}'))
INSERT INTO people VALUES (1, '{Wrenfoldq|Tozq}', {73810457|3019284}, 'none', 1)
CREATE INDEX by_email ON people (email)
CREATE VIEW some_people AS SELECT id FROM people WHERE lower(email) IN ('', '{thornq|blakeneyq}', '{marlq|oxq}') AND note <> 'card {4111111111111111|5555555555554444}'
@postgres,sqlite CREATE INDEX rare ON people (id) WHERE email = '{Lindqvistq|Brzq}'
@postgres COMMENT ON TABLE people IS 'ask {nyxq@qorvath.example|cqw@plinth.example}, or use password={qxpin77|vqtoken1234}'
@postgres CREATE TYPE who AS ENUM ('{Haverq|Marchettiq}'); CREATE TABLE labelled (email who)
@postgres CREATE TABLE split (email text) PARTITION BY LIST (email)
@postgres CREATE TABLE split_one PARTITION OF split FOR VALUES IN ('{Quillq|Vanderq}')
@postgres CREATE POLICY own ON people USING (email = '{Polq|Polyakovq}')
@postgres CREATE FUNCTION leak(a text DEFAULT '{nyxq@qorvath.example|cqw@plinth.example}') RETURNS integer LANGUAGE sql SET app.key = '{Keyq|Otherkeyq}' AS $$ SELECT id FROM people /* don't */ WHERE email = '{Bodyq|Corpsq}' $$
@postgres CREATE RULE quiet AS ON DELETE TO people WHERE old.email = '{Ruleq|Regelq}' DO INSTEAD NOTHING
@postgres ALTER TABLE people ADD born text DEFAULT '{nyxq@qorvath.example|cqw@plinth.example}'
@postgres CREATE FOREIGN DATA WRAPPER far; CREATE SERVER far FOREIGN DATA WRAPPER far OPTIONS (host 'h', token '{Tokq|Jetonq}')
@postgres CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password '{Passq|Motq}')
@mysql,mariadb ALTER TABLE people COMMENT 'ask {nyxq@qorvath.example|cqw@plinth.example}, or use password={qxpin77|vqtoken1234}'
@mysql,mariadb CREATE TABLE labelled (email enum('{Haverq|Marchettiq}'), known integer AS (email = '{Genq|Genuaq}'))
@mysql,mariadb CREATE TABLE split (email varchar(40)) PARTITION BY LIST COLUMNS (email) (PARTITION one VALUES IN ('{Quillq|Vanderq}'))
@mysql,mariadb CREATE PROCEDURE leak() SELECT id FROM people WHERE email = '{Bodyq|Corpsq}'
@mysql,mariadb CREATE TRIGGER fill BEFORE INSERT ON people FOR EACH ROW SET NEW.email = '{Ruleq|Regelq}'
