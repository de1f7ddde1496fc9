package gate

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

const pgDump = `--
-- PostgreSQL database dump
--

\restrict Zx9

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE EXTENSION IF NOT EXISTS "uuid-ossp" WITH SCHEMA public;
COMMENT ON EXTENSION "uuid-ossp" IS 'generate universally unique identifiers';
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.posts (id serial PRIMARY KEY, token uuid DEFAULT public.uuid_generate_v4());
INSERT INTO public.posts (id) VALUES (7);
SELECT pg_catalog.setval('public.posts_id_seq', 7, true);
ALTER TABLE ONLY public.posts ADD CONSTRAINT once UNIQUE (token);
SET search_path TO "$user", public;
INSERT INTO posts DEFAULT VALUES;

\unrestrict Zx9
`

func TestAFileFromPgDumpIsApplied(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		got, shown := f.decide(f.apply(pgDump), yes)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "cannot roll back statement 5", "check_function_bodies = off")
		f.wantStored("SELECT sum(id) FROM posts WHERE token IS NOT NULL", "15")

		got, shown = f.decide(f.apply(`BEGIN; SET LOCAL lock_timeout = '1s'; LOCK TABLE posts IN SHARE MODE; SET CONSTRAINTS ALL IMMEDIATE;
			SELECT setval(pg_get_serial_sequence('"posts"', 'id'), coalesce(max(total), 1), max(total) IS NOT null) FROM orders; COMMIT`), yes)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "blocks writes until the commit", "lock_timeout = 1000")
		f.wantStored("SELECT last_value FROM posts_id_seq", "30")

		got, _ = f.decide(f.apply("CREATE SCHEMA app; SET search_path = app; CREATE TABLE orders (id integer); INSERT INTO orders VALUES (5)"), yes)
		f.want(got, "ok")
		f.wantStored("SELECT id FROM app.orders", "5")

		got, shown = f.decide(f.apply(`SET lock_timeout = '0.4'; SET search_path = information_schema, public;
			CREATE VIEW shown AS SELECT email FROM customers`), yes)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "lock_timeout = 1")
		f.wantStored("SELECT schemaname FROM pg_views WHERE viewname = 'shown'", "public")

		for script, code := range map[string]string{
			"SELECT setval('posts_id_seq', length(email)) FROM customers":     "E_MASKED_WRITE",
			"SELECT setval('posts_id_seq', setval('posts_id_seq', 1))":        "E_FORBIDDEN",
			"LOCK pg_catalog.pg_authid":                                       "E_SYSTEM_OBJECT",
			"CREATE EXTENSION dblink":                                         "E_FORBIDDEN",
			"SET session_replication_role = replica; DELETE FROM orders":      "E_FORBIDDEN",
			"SET standard_conforming_strings = off; DELETE FROM orders":       "E_FORBIDDEN",
			"SET TRANSACTION READ ONLY; DELETE FROM orders":                   "E_FORBIDDEN",
			"SET default_transaction_read_only = on; DELETE FROM orders":      "E_FORBIDDEN",
			"SELECT set_config('search_path', '', false); DELETE FROM orders": "E_UNKNOWN_NAME",
			"DO $$ BEGIN DELETE FROM orders; END $$":                          "E_STATEMENT_KIND",
			"SET lock_timeout = 5":                                            "E_STATEMENT_KIND",
		} {
			f.want(f.apply(script), code)
		}
	}, catalog.Postgres)
}

func TestAScriptsSettingsHoldForItAlone(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE SCHEMA other; CREATE TABLE other.orders (id integer PRIMARY KEY, at timestamptz);
			CREATE TABLE other.slow (id integer); CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); END';
			CREATE TRIGGER nap BEFORE INSERT ON other.slow EXECUTE FUNCTION nap()`)
		done, shown := f.decide(f.apply(`SET TIME ZONE 'Asia/Tokyo'; DELETE FROM orders WHERE id = 1;
			SET search_path = other; INSERT INTO orders VALUES (1, '2020-01-01 09:00')`), yes)
		f.want(done, "ok")
		testkit.Contains(t, shown.whole(), "1 row of public.orders", "1 row into other.orders", "search_path = other", "it can be undone")
		testkit.Contains(t, f.log.text(), "Asia/Tokyo")
		f.wantStored("SELECT extract(hour FROM at AT TIME ZONE 'UTC') FROM other.orders", "0")
		got, _ := f.approved("SELECT count(*), current_setting('TimeZone') = 'Asia/Tokyo' FROM orders")
		f.wantRows(got, "[[2,false]]")
		got, _ = f.decide(f.undo(done.Change), yes)
		f.want(got, "ok")
		f.wantStored("SELECT count(*) FROM orders", "3")

		got, _ = f.decide(f.apply(`SET TIME ZONE 'Asia/Tokyo'; INSERT INTO other.orders VALUES (1, '2020-01-01 09:00');
			RESET TIME ZONE; INSERT INTO other.orders VALUES (2, '2020-01-01 09:00')`), yes)
		f.want(got, "ok")
		f.wantStored("SELECT count(DISTINCT at) FROM other.orders", "2")
		got, _ = f.decide(f.apply("SET statement_timeout = 500; INSERT INTO other.slow VALUES (1)"), yes)
		f.want(got, "timeout", "time limit")
		f.want(f.apply("LOCK orders; DELETE FROM orders"), "E_TIER")
	}, catalog.Postgres)
}

const mysqlDump = `/*M!999999\- enable the sandbox mode */
-- MySQL dump
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
LOCK TABLES ` + "`parcels`" + ` WRITE;
/*!40000 ALTER TABLE parcels DISABLE KEYS */;
INSERT INTO parcels VALUES (0,4);
/*!40000 ALTER TABLE parcels ENABLE KEYS */;
UNLOCK TABLES;
INSERT INTO orders VALUES (4,1,5);
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;
`

func TestAFileFromMysqldumpIsApplied(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE parcels (id integer AUTO_INCREMENT PRIMARY KEY, order_id integer,
			FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)`)
		got, shown := f.decide(f.apply(mysqlDump), yes)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "2 statements in one transaction", "foreign_key_checks = 0", "cannot be undone")
		f.wantStored("SELECT concat(id, order_id) FROM parcels", "04")
		got, _ = f.decide(f.apply(strings.NewReplacer("(0,4)", "(1,4)", "(4,1,5)", "(5,1,5)").Replace(mysqlDump)+"INSERT INTO parcels VALUES (5, 99)"), yes)
		f.want(got, "failed", "statement 3", "changed nothing")
		got, _ = f.approved("INSERT INTO parcels VALUES (5, 99)")
		f.want(got, "failed")
		f.want(f.apply("SET foreign_key_checks = 0; DELETE FROM orders"), "E_STATEMENT_KIND", "cascade")
		f.want(f.apply("UPDATE orders SET total = 0 /*!50000 -- note */ WHERE id = 1"), "E_FORBIDDEN_TOKEN")

		for _, script := range []string{
			"LOCK TABLES orders WRITE; UPDATE orders SET total = 0; UNLOCK TABLES",
			"SET sql_mode = 'ANSI_QUOTES'; DELETE FROM orders", "SET NAMES gbk; DELETE FROM orders",
			"SET @a = (SELECT email FROM customers); DELETE FROM orders", "SET sql_mode = @unset; DELETE FROM orders",
			"/*!40101 SET GLOBAL time_zone = '+01:00' */; DELETE FROM orders", "SET sql_log_bin = 0; DELETE FROM orders",
		} {
			f.want(f.apply(script), "E_FORBIDDEN")
		}
	}, catalog.MySQL, catalog.MariaDB)
}
