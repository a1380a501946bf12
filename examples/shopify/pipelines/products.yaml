# A shop's products through GraphQL: all at first, and then those that have changed.
# Put your shop's name here and in tarn.yaml. Needs SHOPIFY_TOKEN.
schedule: "@hourly"
source:
  http:
    url: https://your-shop.myshopify.com/admin/api/2026-01/graphql.json
    auth: {type: api_key, header: X-Shopify-Access-Token, value: "${SHOPIFY_TOKEN}"}
    body:
      query: |
        query ($after: String) {
          products(first: 250, after: $after, sortKey: UPDATED_AT, query: "updated_at:>='{{ cursor }}'") {
            nodes { id title status updatedAt }
            pageInfo { hasNextPage endCursor }
          }
        }
    paginate:
      type: cursor
      param: variables.after
      path: data.products.pageInfo.endCursor
      has_more: data.products.pageInfo.hasNextPage
    rules:
      - {status: 200, body_has: '"THROTTLED"', do: throttle}
  records: data.products.nodes
  # The lookback finds a change that reached the search late.
  incremental: {field: updatedAt, initial: 2000-01-01T00:00:00Z, lookback: 5m}
table:
  name: shopify.products
  mode: merge
  key: id
  order_by: updated_at
  columns:
    id: {type: string, required: true}
    title: string
    status: string
    updated_at: {from: updatedAt, type: timestamptz}
