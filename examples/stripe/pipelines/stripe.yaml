# Stripe's lists cannot be asked for what has changed, so each run reads them whole. Needs STRIPE_API_KEY.
schedule: "@daily"
source:
  http:
    url: https://api.stripe.com/v1/{{ stream }}
    params: {limit: 100}
    auth: {type: bearer, token: "${STRIPE_API_KEY}"}
    paginate: {type: keyset, param: starting_after, field: id, has_more: has_more}
  records: data
table: {name: "stripe.{{ stream }}", mode: merge, key: id, delete_missing: true}
streams:
  customers:
  products:
  charges:
  subscriptions: {source: {http: {params: {status: all}}}, table: {children: {items: {records: items.data}}}}
  invoices:
  invoice_lines: # an invoice embeds only its first 10; a draft may be deleted before its turn
    source:
      http: {url: "https://api.stripe.com/v1/invoices/{{ invoice.id }}/lines",
             for_each: {stream: invoices, as: invoice}, rules: [{status: 404, do: skip}]}
