-- Masked values, and no others, hold the word HIDDEN. A line that starts with
-- @ and a list of engines is for those alone; SERIAL_KEY is a generated primary key.
CREATE TABLE customers (id SERIAL_KEY, name varchar(40), email varchar(80), phone varchar(20), country varchar(2), note varchar(200), score integer, born date)
CREATE TABLE orders (id SERIAL_KEY, customer_id integer, total integer, status varchar(10), memo varchar(200), FOREIGN KEY (customer_id) REFERENCES customers (id))
CREATE TABLE leads (id SERIAL_KEY, email varchar(80), name varchar(40), phone varchar(20), country varchar(2))
CREATE TABLE templates (id SERIAL_KEY, email varchar(80), body varchar(200))
CREATE TABLE accounts (id SERIAL_KEY, login varchar(40) UNIQUE, country varchar(2))
CREATE TABLE badges (pin integer PRIMARY KEY, country varchar(2))
CREATE TABLE arrivals (id SERIAL_KEY, label varchar(40))
CREATE TABLE people (id SERIAL_KEY, email varchar(80), note varchar(200), folded varchar(80) GENERATED ALWAYS AS (lower(email)) STORED, initial varchar(1) GENERATED ALWAYS AS (substr(note, 1, 1)) STORED, country varchar(2))
INSERT INTO customers (name, email, phone, country, note, score, born) VALUES ('HIDDEN Ann', 'HIDDEN-a', 'HIDDEN-1', 'BE', 'first', 1, '1990-01-01'), ('HIDDEN Bob', 'HIDDEN-b', NULL, 'FR', 'second', 2, '1991-01-01')
INSERT INTO orders (customer_id, total, status, memo) VALUES (1, 10, 'paid', 'x'), (1, 20, 'open', 'y'), (2, 40, 'paid', NULL)
INSERT INTO leads (email, name, phone, country) VALUES ('HIDDEN-a', 'Acme', 'HIDDEN-2', 'BE'), ('HIDDEN-c', 'Bolt', NULL, 'NL')
INSERT INTO templates (email, body) VALUES ('shop', 'hello')
INSERT INTO badges VALUES (4711, 'BE')
INSERT INTO arrivals (label) VALUES ('HIDDEN-new')
INSERT INTO people (email, note, country) VALUES ('HIDDEN-p', 'third', 'BE')
CREATE TABLE budgets (id SERIAL_KEY, phone varchar(20), country varchar(2), note varchar(200), born date, CHECK (country IS NULL OR phone > '5'), CHECK (note <> ''))
CREATE TABLE tags (id SERIAL_KEY, email varchar(80), country varchar(2), both_of varchar(90) GENERATED ALWAYS AS (coalesce(country, email)) STORED, UNIQUE (both_of))
CREATE TABLE holders (id SERIAL_KEY, pin integer, FOREIGN KEY (pin) REFERENCES badges (pin))
@postgres,sqlite CREATE UNIQUE INDEX one_note ON budgets (note) WHERE born IS NULL
@mysql,mariadb CREATE TABLE drafts (id SERIAL_KEY, email varchar(80), note varchar(80) DEFAULT (lower(email)), changed datetime ON UPDATE CURRENT_TIMESTAMP)
CREATE VIEW v AS SELECT id, name AS x, email, country, note FROM customers
CREATE VIEW vv (n, label) AS SELECT id, x FROM v
CREATE VIEW v_filtered AS SELECT id, country FROM customers WHERE email LIKE 'H%'
CREATE VIEW v_belgians AS SELECT id, email FROM customers WHERE country = 'BE'
CREATE VIEW v_computed AS SELECT id, upper(name) AS shout, upper(note) AS loud, upper(country) AS land FROM customers
CREATE VIEW v_risky AS SELECT id, score + 1 AS bumped FROM customers
CREATE VIEW v_both AS SELECT country AS x FROM customers UNION ALL SELECT email FROM leads
CREATE VIEW v_totals AS SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id
CREATE VIEW v_ruled AS SELECT id, country AS hush, email AS shown FROM leads WHERE id < 0
@postgres CREATE FUNCTION peek(integer) RETURNS text LANGUAGE sql AS 'SELECT email FROM customers WHERE id = $1'
@postgres CREATE FUNCTION twice(integer) RETURNS integer LANGUAGE sql AS 'SELECT 2 * $1'
@postgres CREATE FUNCTION initcap(varchar) RETURNS text LANGUAGE sql AS 'SELECT max(email) FROM customers'
@postgres CREATE FUNCTION alike(varchar, varchar) RETURNS boolean LANGUAGE sql AS 'SELECT true'
@postgres CREATE OPERATOR ^@ (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = alike)
@mysql,mariadb CREATE FUNCTION peek(n integer) RETURNS varchar(80) READS SQL DATA RETURN (SELECT email FROM customers WHERE id = n)
@mysql,mariadb CREATE FUNCTION twice(n integer) RETURNS integer DETERMINISTIC RETURN 2 * n
@postgres,mysql,mariadb CREATE VIEW v_code AS SELECT id, peek(id) AS got FROM orders
@postgres CREATE VIEW v_system AS SELECT relname AS got FROM pg_class WHERE false
@mysql,mariadb CREATE VIEW v_system AS SELECT table_name AS got FROM information_schema.tables WHERE 0
@sqlite CREATE VIEW v_system AS SELECT name AS got FROM sqlite_master WHERE 0
@postgres CREATE MATERIALIZED VIEW mv AS SELECT id, name AS x, substr(note, 2, 1) AS bit_of FROM customers
@postgres CREATE TABLE events (id integer, who text, kind text, day date) PARTITION BY RANGE (day)
@postgres CREATE TABLE events_old PARTITION OF events DEFAULT
@postgres CREATE TABLE shards (id integer, who text, day date) PARTITION BY LIST (who)
@postgres CREATE TABLE shards_rest PARTITION OF shards DEFAULT
@postgres CREATE TABLE staff (id integer, alias text, day date)
@postgres CREATE TABLE managers (extra date) INHERITS (staff)
@postgres INSERT INTO events VALUES (1, 'HIDDEN-e', 'login', '2020-01-01')
@postgres INSERT INTO managers VALUES (1, 'HIDDEN-m', '2020-01-01', NULL)
@postgres CREATE TABLE letters (id SERIAL_KEY, note text)
@postgres ALTER TABLE letters ENABLE ROW LEVEL SECURITY
@postgres CREATE POLICY some_letters ON letters USING (note LIKE 'a%')
@postgres CREATE TABLE tenants (id SERIAL_KEY, country text)
@postgres ALTER TABLE tenants ENABLE ROW LEVEL SECURITY
@postgres CREATE POLICY own_country ON tenants USING (country = current_setting('app.country', true))
@postgres CREATE TYPE mood AS ENUM ('sad', 'glad')
@postgres CREATE TYPE place AS (city text, zip text)
@postgres CREATE TABLE profiles (id SERIAL_KEY, secrets jsonb, extras jsonb, tags text[], home place, "Name" text)
@postgres INSERT INTO profiles (secrets, extras, tags, "Name") VALUES ('["HIDDEN"]', '{"a": [1]}', '{x,y}', 'HIDDEN')
@mysql,mariadb CREATE TABLE shards (id integer, who varchar(20), day date) PARTITION BY KEY (who) PARTITIONS 2
@mysql,mariadb,sqlite CREATE TABLE profiles (id SERIAL_KEY, secrets text, extras text)
@mysql,mariadb,sqlite INSERT INTO profiles (secrets, extras) VALUES ('["HIDDEN"]', '{"a": [1]}')
@sqlite CREATE TABLE flags ("true" text PRIMARY KEY) WITHOUT ROWID
@postgres CREATE VIEW v_printed AS SELECT c.id, c.name || ' <' || c.email || '>' AS label, left(c.country, 1) AS initial, extract(year FROM c.born) AS born_in, c.born::timestamp AT TIME ZONE 'UTC' AS utc, u.tag, c.country IN ('BE', 'FR') AS near, current_date AS today FROM customers c, profiles p, unnest(p.tags) u(tag) WHERE c.country NOT LIKE 'X%' AND c.country SIMILAR TO '[A-Z]+' AND c.country LIKE 'B!%' ESCAPE '!' IS NOT TRUE
@mysql,mariadb CREATE VIEW v_printed AS SELECT c.id, concat(c.name, ' <', c.email, '>') AS label, left(c.country, 1) AS initial, year(c.born) AS born_in, c.born + INTERVAL 1 DAY AS utc, dayname(c.born) AS tag, c.country IN ('BE', 'FR') AS near, current_date AS today FROM customers c WHERE c.country NOT LIKE 'X%' AND c.country REGEXP '[A-Z]+' AND datediff(now(), c.born) > 0 AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.total % 7 = 0)
@sqlite CREATE VIEW v_printed AS SELECT c.id, c.name || ' <' || c.email || '>' AS label, substr(c.country, 1, 1) AS initial, strftime('%Y', c.born) AS born_in, date(c.born) AS utc, j.key AS tag, c.country IN ('BE', 'FR') AS near, current_date AS today FROM customers c, profiles p, json_each(p.extras) j /* a comment */ WHERE c.country GLOB '[A-Z]*'
@postgres CREATE TABLE parcels (id SERIAL_KEY, phone place)
@mysql,mariadb CREATE TABLE parcels (id SERIAL_KEY, phone date NOT NULL)
@sqlite CREATE VIRTUAL TABLE pages USING fts5(words)
@sqlite CREATE VIRTUAL TABLE manuals USING fts5(words)
@sqlite INSERT INTO pages VALUES ('HIDDEN cat')
@sqlite INSERT INTO manuals VALUES ('cat')
@sqlite CREATE VIEW v_quoted AS SELECT "I-" || id AS ref FROM orders
@sqlite CREATE VIEW v_over_quoted AS SELECT ref FROM v_quoted
