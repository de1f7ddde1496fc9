CREATE TABLE reviews (
  id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers (id), stars INTEGER NOT NULL,
  state TEXT NOT NULL, language TEXT NOT NULL, reply_email TEXT, author_ip TEXT, body TEXT
) STRICT;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120)
INSERT INTO reviews
SELECT i, i % 60 + 1, i % 5 + 1, CASE i % 4 WHEN 0 THEN 'held' ELSE 'published' END, substr('enfrnl', i % 3 * 2 + 1, 2),
  'customer' || (i % 60 + 1) || '@example.com', '192.0.2.' || i, 'It came after ' || i || ' hours, and I use it every day.'
FROM n;
