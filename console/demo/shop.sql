CREATE TABLE customers (
  id INTEGER PRIMARY KEY, full_name TEXT NOT NULL, email TEXT NOT NULL, country TEXT NOT NULL, note TEXT
) STRICT;
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT NOT NULL, price REAL NOT NULL) STRICT;
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers (id),
  product_id INTEGER NOT NULL REFERENCES products (id), quantity INTEGER NOT NULL, status TEXT NOT NULL, placed_on TEXT NOT NULL
) STRICT;
INSERT INTO products (title, price) VALUES ('Kettle', 34.5), ('Teapot', 22), ('Mug', 8.25), ('Grinder', 59), ('Scale', 18.75);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
INSERT INTO customers
SELECT i, 'Sample Customer ' || i, 'customer' || i || '@example.com', substr('BEFRNLDEES', i % 5 * 2 + 1, 2),
  CASE i WHEN 2 THEN 'Invoices go to billing@example.org' ELSE CASE i % 3 WHEN 0 THEN 'Leave it at the door, please' END END
FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
INSERT INTO orders
SELECT i, i * 7 % 60 + 1, i * i % 7 % 5 + 1, i % 3 + 1,
  CASE i % 10 WHEN 0 THEN 'refunded' WHEN 1 THEN 'open' ELSE 'shipped' END, date('2026-01-01', '+' || (i * 9 / 10) || ' days')
FROM n;
