# Shopify counts the cost of queries, and says THROTTLED when it is spent. This only keeps Tarn polite.
limits:
  your-shop.myshopify.com: {budget: 2, per: 1s}
