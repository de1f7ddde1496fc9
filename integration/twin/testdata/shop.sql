-- One statement a line; a line that starts with @ and a list of engines is for those alone.
CREATE TABLE customers (id integer PRIMARY KEY, name varchar(40), email varchar(80), salary integer, born date, country varchar(20), joined date, note varchar(300), card varchar(300), prefs json, secrets json)
CREATE INDEX by_email ON customers (email)
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, total integer, status varchar(20), placed date, memo varchar(300), doc json)
CREATE INDEX by_customer ON orders (customer_id)
CREATE TABLE leads (id integer PRIMARY KEY, email varchar(80), name varchar(40), country varchar(20), fresh varchar(80))
CREATE INDEX by_country ON leads (country, email)
CREATE INDEX by_fresh ON leads (fresh, name)
CREATE INDEX by_memo ON orders (status, memo)
@postgres,sqlite CREATE INDEX by_name ON customers (lower(name)) WHERE joined IS NOT NULL
@postgres CREATE INDEX by_salary ON customers (salary) INCLUDE (id, country)
@postgres,mysql,mariadb CREATE TABLE vaults (id integer NOT NULL, salary integer, status varchar(20), PRIMARY KEY (salary, id))
@sqlite CREATE TABLE vaults (id integer NOT NULL, salary integer, status varchar(20), PRIMARY KEY (salary, id)) WITHOUT ROWID
CREATE TABLE people (id integer PRIMARY KEY, email varchar(80), note varchar(300), country varchar(20), folded varchar(80) GENERATED ALWAYS AS (lower(email)) STORED, piece varchar(8) GENERATED ALWAYS AS (substr(note, 5, 8)) STORED, land varchar(20) GENERATED ALWAYS AS (lower(country)) STORED)
CREATE TABLE accounts (id integer PRIMARY KEY, contact varchar(80) UNIQUE, email varchar(80), total integer, status varchar(20), UNIQUE (email, total))
CREATE VIEW v AS SELECT id, name AS x, email AS country, country AS land, note AS status, salary AS total FROM customers
CREATE VIEW vv (id, label, land, remark) AS SELECT a.id, a.x, a.land, o.memo FROM v a LEFT JOIN orders o ON o.id = a.id
CREATE VIEW v_both AS SELECT id, country AS x, note FROM customers UNION ALL SELECT id + 100, email, name FROM leads
CREATE VIEW v_computed AS SELECT id, upper(name) AS shout, substr(note, 5, 8) AS piece, upper(country) AS land FROM customers
CREATE VIEW v_totals AS SELECT customer_id AS id, count(memo) AS memos, max(total) AS total FROM orders WHERE customer_id > 0 GROUP BY customer_id
CREATE VIEW v_filtered AS SELECT id, country FROM customers WHERE email > 'm'
CREATE VIEW v_ranked AS SELECT id, rank() OVER (ORDER BY salary) AS place FROM customers
@postgres CREATE MATERIALIZED VIEW mv AS SELECT id, name AS x, substr(note, 5, 8) AS piece, country FROM customers
@postgres CREATE TABLE events (id integer, who text, status text) PARTITION BY RANGE (id)
@postgres CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO (5)
@postgres CREATE TABLE events_new PARTITION OF events DEFAULT
@postgres CREATE TABLE shards (id integer, salary integer, status text) PARTITION BY HASH (salary)
@postgres CREATE TABLE shards_even PARTITION OF shards FOR VALUES WITH (MODULUS 2, REMAINDER 0)
@postgres CREATE TABLE shards_odd PARTITION OF shards FOR VALUES WITH (MODULUS 2, REMAINDER 1)
@mysql,mariadb CREATE TABLE shards (id integer, salary integer, status varchar(20)) PARTITION BY HASH (salary) PARTITIONS 2
@postgres CREATE TABLE staff (id integer, alias text, country text)
@postgres CREATE TABLE managers (status text) INHERITS (staff)
@postgres CREATE TABLE letters (id integer PRIMARY KEY, note text, country text)
@postgres ALTER TABLE letters ENABLE ROW LEVEL SECURITY
@postgres CREATE POLICY some_letters ON letters USING (substr(note, 5, 1) > 'm')
@postgres CREATE TABLE tenants (id integer PRIMARY KEY, email text, country text)
@postgres ALTER TABLE tenants ENABLE ROW LEVEL SECURITY
@postgres CREATE POLICY own_country ON tenants USING (country <> 'FR')
