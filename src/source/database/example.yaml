source:
  database:
    url: sqlite:shop.db
    query: SELECT id FROM items
  incremental: {field: id}
table: shop.items
