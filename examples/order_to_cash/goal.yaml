recipe: orders.fulfil
input:
  order_id: 1042
  card: visa-4242
  lines:
    - {sku: desk, count: 2, price: 250}
