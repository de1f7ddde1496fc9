CREATE TABLE kinds (
	id tinyint PRIMARY KEY, big bigint unsigned, mid mediumint NOT NULL DEFAULT 0, price decimal(20,2), ratio double, rough float, day date,
	moment datetime(6), stamp timestamp NULL, span time(3), born year, raw varbinary(40), word varchar(300), body text, doc json,
	mood enum('sad','ok'), flags set('a','b'), bits bit(3)
) CHARACTER SET utf8mb4;
INSERT INTO kinds VALUES (1, 18446744073709551615, -8388608, -1234.50, 0.1, 1.5, '2026-01-15', '2026-01-15 01:02:03.000450',
	'2026-01-15 12:00:00', '-100:02:03.250', 1999, x'00ff', '数据🙂', 'long', '{"a": 1}', 'ok', 'a,b', b'101');
INSERT INTO kinds (id) VALUES (2);
CREATE TABLE notes (id int AUTO_INCREMENT PRIMARY KEY, n int UNIQUE, body varchar(8), stamp timestamp NULL);
