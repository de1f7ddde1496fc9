SELECT * FROM customers WHERE id = 10001
SELECT * FROM customers WHERE email = 'user77@example.com'
SELECT * FROM customers WHERE id > 50000 ORDER BY id LIMIT 200
SELECT * FROM customers WHERE note LIKE '%refund%'
SELECT country, count(*) FROM customers GROUP BY country
SELECT * FROM orders
SELECT * FROM orders ORDER BY id DESC LIMIT 5
SELECT * FROM orders ORDER BY placed_at DESC LIMIT 20
SELECT * FROM orders ORDER BY total DESC LIMIT 5
SELECT * FROM orders ORDER BY id LIMIT 10 OFFSET 900000
SELECT * FROM orders WHERE customer_id = 42 ORDER BY placed_at DESC
SELECT * FROM orders WHERE customer_id IN (1, 2, 3) OR id = 9
SELECT * FROM orders WHERE status = 'paid' LIMIT 10
SELECT * FROM orders WHERE status = 'refunded' LIMIT 10
SELECT * FROM orders WHERE status = 'pending' ORDER BY id DESC LIMIT 10
SELECT * FROM orders WHERE total > 9000 LIMIT 10
SELECT * FROM orders WHERE abs(total) > 9000 LIMIT 10
SELECT * FROM orders WHERE placed_at >= '2024-12-01' ORDER BY placed_at LIMIT 50
SELECT sum(total) FROM orders
SELECT sum(total) FROM orders WHERE id BETWEEN 1000 AND 2000
SELECT sum(total) FROM orders WHERE id > 300000
SELECT sum(total) FROM orders WHERE placed_at >= '2024-12-10'
SELECT sum(total) FROM orders WHERE placed_at >= '2024-02-01' AND placed_at < '2024-11-01'
SELECT min(placed_at) FROM orders
SELECT max(total) FROM orders
SELECT DISTINCT status FROM orders
SELECT status, count(*) FROM orders GROUP BY status
SELECT customer_id, sum(total) FROM orders GROUP BY customer_id ORDER BY customer_id LIMIT 5
SELECT customer_id, sum(total) FROM orders GROUP BY customer_id ORDER BY 2 DESC LIMIT 5
SELECT o.*, c.country FROM orders o JOIN customers c ON c.id = o.customer_id LIMIT 20
SELECT o.*, c.country FROM orders o JOIN customers c ON c.id = o.customer_id ORDER BY o.id DESC LIMIT 20
SELECT o.* FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.email = 'user77@example.com'
SELECT o.* FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.phone = '+32470100077'
SELECT c.country, count(*), sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.placed_at >= '2024-03-01 00:00:00' AND o.placed_at < '2024-03-02 00:00:00' GROUP BY c.country ORDER BY c.country LIMIT 20
SELECT c.country, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.country
SELECT c.id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) FROM customers c ORDER BY c.id LIMIT 50
SELECT c.id FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND o.total > 0)
SELECT * FROM orders WHERE total > (SELECT avg(total) FROM orders) LIMIT 5
SELECT id, rank() OVER (ORDER BY total) FROM orders LIMIT 5
WITH latest AS (SELECT * FROM orders ORDER BY id DESC LIMIT 100) SELECT status, count(*) FROM latest GROUP BY status
