CREATE TABLE numbered (id serial PRIMARY KEY, n int);
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE DOMAIN year AS int CHECK (VALUE > 1900);
CREATE TYPE pair AS (n int, word text);
CREATE TABLE kinds (
	id smallint PRIMARY KEY, big bigint, price numeric(30,10), loose numeric, ratio float8, rough float4, yes bool, day date,
	moment timestamp(3), zoned timestamptz, clock time, zoned_clock timetz, span interval, raw bytea, word varchar(20), padded char(4),
	doc jsonb, plain json, key uuid, grid int[], tags text[], docs jsonb[], prices numeric[], days date[], address inet, during daterange,
	mood mood, moods mood[], born year, pair pair, words tsvector, cash money, bits varbit, place point
);
INSERT INTO kinds VALUES (1, 9007199254740995, 12345678901234567890.00000001, 1.500, 0.1, 1.1, true, '2026-01-15',
	'2026-01-15 01:02:03.045', '2026-07-15 12:00+00', '01:02:03.5', '01:02+03', '1 year -36 hours', '\x00ff', E'数据\t"🙂",\n\\', 'a',
	'{"a": 1.10}', '{"b":  2}', '00000000-0000-4000-8000-0000000000ab', '{{1,2},{3,NULL}}', '{"a b","",NULL}', ARRAY['{"a": 1}'::jsonb],
	'{1.10,0,-0.001}', '{2026-01-01,infinity}', '10.0.0.1/8', '[2026-01-01,2026-02-01)', 'ok', '{ok,sad}', 1999, (1, 'x y'), 'a:1 b:2',
	12.5, B'101', '(1,2.5)');
INSERT INTO kinds (id, price, loose, ratio, day, moment, zoned, clock, raw, word, tags, grid) VALUES
	(2, 'NaN', 0.00, '-Infinity', 'infinity', '-infinity', 'infinity', '24:00', '', '', '{}', '[0:1]={1,2}'),
	(3, 0, 1e20, 'NaN', '0044-03-15 BC', '0001-01-01 BC', '1890-01-01 00:00+00', '00:00', NULL, '\.', NULL, '{}');
CREATE TABLE notes (id int PRIMARY KEY, body text, at timestamptz, parent int REFERENCES notes DEFERRABLE);
CREATE SCHEMA other;
CREATE TABLE other.notes (id int PRIMARY KEY, body text, at timestamptz, parent int);
