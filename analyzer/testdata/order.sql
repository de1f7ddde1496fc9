-- Schemas in which rows can come in the order of a hidden value. Each email is masked and each note unvetted.
-- HIDDEN stands for a number that differs between the twins, and n is a row's number.
CREATE TABLE seq (n integer PRIMARY KEY)
INSERT INTO seq WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 300) SELECT n FROM r
CREATE TABLE teams (id integer PRIMARY KEY)
INSERT INTO teams SELECT n FROM seq WHERE n < 4
CREATE TABLE users (id integer PRIMARY KEY, email varchar(20), team integer, country varchar(200))
CREATE UNIQUE INDEX users_email ON users (email)
INSERT INTO users SELECT n, concat('u', HIDDEN), n % 3, concat(n % 2, PADDING) FROM seq ORDER BY n
CREATE VIEW people AS SELECT id, email, team, country FROM users
CREATE VIEW people_ids AS SELECT id FROM users
CREATE TABLE members (id integer PRIMARY KEY, team integer, note varchar(20), country varchar(200))
CREATE INDEX members_team ON members (team, note)
INSERT INTO members SELECT n, n % 100, concat('u', HIDDEN), PADDING FROM seq ORDER BY n
CREATE VIEW crews AS SELECT id, team AS country FROM members
CREATE TABLE guests (id integer PRIMARY KEY, email varchar(20), team integer)
INSERT INTO guests SELECT n, concat('u', HIDDEN), n % 3 FROM seq ORDER BY n
CREATE TABLE copies (id SERIAL_KEY, team integer)
@postgres,sqlite CREATE TABLE live (id integer PRIMARY KEY, email varchar(20), team integer, country varchar(200))
@postgres,sqlite CREATE UNIQUE INDEX live_email ON live (lower(email)) WHERE team IS NULL
@postgres,sqlite INSERT INTO live SELECT n, concat('u', HIDDEN), nullif(n % 60, 0), PADDING FROM seq ORDER BY n
@postgres,mysql,mariadb CREATE TABLE sessions (email varchar(20) PRIMARY KEY, id integer, team integer, country varchar(9), note varchar(9))
@sqlite CREATE TABLE sessions (email text PRIMARY KEY, id integer, team integer, country text, note text) STRICT, WITHOUT ROWID
INSERT INTO sessions SELECT concat('u', HIDDEN), n, n % 3, CASE n % 2 WHEN 0 THEN 'be' ELSE 'BE' END, concat('n', n) FROM seq ORDER BY n
@postgres CLUSTER sessions USING sessions_pkey
@mysql,mariadb CREATE TABLE tokens (email varchar(20) NOT NULL, id integer NOT NULL, note varchar(9), UNIQUE (email), UNIQUE (id))
@sqlite CREATE TABLE tokens (email integer PRIMARY KEY, id integer NOT NULL UNIQUE, note text)
@postgres CREATE TABLE tokens (email integer, id integer, note text) PARTITION BY HASH (email)
@postgres CREATE TABLE tokens_0 PARTITION OF tokens FOR VALUES WITH (MODULUS 2, REMAINDER 0)
@postgres CREATE TABLE tokens_1 PARTITION OF tokens FOR VALUES WITH (MODULUS 2, REMAINDER 1)
INSERT INTO tokens SELECT HIDDEN, n, concat('n', n) FROM seq ORDER BY n
@mysql,mariadb CREATE TABLE shards (id integer, email integer, team integer) PARTITION BY KEY (email, team) PARTITIONS 3
@postgres CREATE TABLE shards (id integer, email integer, team integer)
@postgres CREATE TABLE shards_low (CHECK (email < 150)) INHERITS (shards)
@postgres INSERT INTO shards_low SELECT n, HIDDEN, 1 FROM seq WHERE HIDDEN < 150 ORDER BY n
@postgres INSERT INTO shards SELECT n, HIDDEN, 1 FROM seq WHERE HIDDEN >= 150 ORDER BY n
@mysql,mariadb INSERT INTO shards SELECT n, HIDDEN, 1 FROM seq ORDER BY n
@postgres CREATE TABLE visits (id integer, email text, country text) PARTITION BY RANGE (id)
@postgres CREATE TABLE visits_all PARTITION OF visits DEFAULT
@postgres CREATE INDEX visits_email ON visits_all (email) INCLUDE (id)
@postgres INSERT INTO visits SELECT n, concat('u', HIDDEN), PADDING FROM seq ORDER BY n
@postgres CREATE INDEX users_covering ON users (email) INCLUDE (id)
@postgres CREATE INDEX members_covering ON members (team, note, id)
@mysql CREATE INDEX guests_off ON guests (email) INVISIBLE
@mariadb CREATE INDEX guests_off ON guests (email) IGNORED
@mysql,mariadb CREATE TABLE heap (email varchar(20), id integer, country varchar(200), PRIMARY KEY (email, id)) ENGINE = MyISAM
@mysql,mariadb INSERT INTO heap SELECT concat('u', HIDDEN), n, PADDING FROM seq ORDER BY n
