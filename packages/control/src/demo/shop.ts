/** Made-up tables, their first rows, and the function `trade()` that changes them. */
export const CREATE_SHOP = `
CREATE TABLE customers (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL,
  email text NOT NULL,
  country text NOT NULL,
  loyalty_points integer NOT NULL DEFAULT 0,
  created_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE products (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL,
  price numeric(10, 2) NOT NULL,
  stock integer NOT NULL,
  attributes jsonb NOT NULL
);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id integer NOT NULL REFERENCES customers,
  status text NOT NULL DEFAULT 'placed',
  total numeric(10, 2) NOT NULL DEFAULT 0,
  placed_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE order_items (
  order_id bigint NOT NULL REFERENCES orders ON DELETE CASCADE,
  product_id integer NOT NULL REFERENCES products,
  quantity integer NOT NULL,
  unit_price numeric(10, 2) NOT NULL,
  PRIMARY KEY (order_id, product_id)
);

INSERT INTO customers (name, email, country)
SELECT 'Customer ' || n, 'customer' || n || '@example.com', (ARRAY['BR', 'DE', 'IN', 'JP', 'NG', 'US'])[1 + n % 6]
FROM generate_series(1, 200) AS n;

INSERT INTO products (name, price, stock, attributes)
SELECT initcap(colour) || ' ' || thing, 4.99 + floor(random() * 60), 100, jsonb_build_object('colour', colour)
FROM unnest(ARRAY['amber', 'blue', 'green', 'grey', 'red']) AS colour,
     unnest(ARRAY['backpack', 'kettle', 'lamp', 'mug', 'notebook', 'scarf', 'towel', 'umbrella']) AS thing;

-- Places one order, moves two along, and forgets the oldest, so that the shop stays small.
CREATE FUNCTION trade() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  placed orders;
BEGIN
  INSERT INTO orders (customer_id) SELECT id FROM customers ORDER BY random() LIMIT 1 RETURNING * INTO placed;
  INSERT INTO order_items
  SELECT placed.id, id, 1 + floor(random() * 3), price FROM products ORDER BY random() LIMIT 1 + placed.id % 3;
  UPDATE orders SET total = (SELECT sum(quantity * unit_price) FROM order_items WHERE order_id = placed.id)
  WHERE id = placed.id;
  UPDATE products SET stock = CASE WHEN stock < 10 THEN 100 ELSE stock - quantity END
  FROM order_items WHERE order_id = placed.id AND product_id = products.id;
  UPDATE customers SET loyalty_points = loyalty_points + 1 WHERE id = placed.customer_id;
  UPDATE orders SET status = 'shipped' WHERE id <= placed.id - 10 AND status = 'placed';
  UPDATE orders SET status = 'delivered' WHERE id <= placed.id - 30 AND status = 'shipped';
  DELETE FROM orders WHERE id <= placed.id - 500;
END $$;

SELECT trade() FROM generate_series(1, 500);
`;
