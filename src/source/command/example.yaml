source:
  command: [printf, '{"id": %d}\n', 1, 2, 3]
table: shop.items
