# Accounts and contacts by query jobs of the Bulk API 2.0. `queryAll` also returns what is in the recycle bin.
# Put your org's name here and in tarn.yaml. Needs SALESFORCE_CLIENT_ID and SALESFORCE_CLIENT_SECRET.
schedule: "@hourly"
source:
  format: csv
  http:
    url: https://your-org.my.salesforce.com/services/data/v62.0/jobs/query
    auth:
      type: oauth2
      token_url: https://your-org.my.salesforce.com/services/oauth2/token
      client_id: ${SALESFORCE_CLIENT_ID}
      client_secret: ${SALESFORCE_CLIENT_SECRET}
    body:
      operation: queryAll
      query: SELECT Id, Name, IsDeleted, SystemModstamp FROM {{ stream }} WHERE SystemModstamp >= {{ cursor }}
    job:
      poll: https://your-org.my.salesforce.com/services/data/v62.0/jobs/query/{{ job.id }}
      status: state
      done: JobComplete
      download:
        url: https://your-org.my.salesforce.com/services/data/v62.0/jobs/query/{{ job.id }}/results
        params: {maxRecords: 50000}
    paginate: {type: cursor, param: locator, header: Sforce-Locator}
  # The lookback finds a change whose transaction ended late.
  incremental: {field: SystemModstamp, initial: 2000-01-01T00:00:00Z, lookback: 15m}
table:
  name: salesforce.{{ stream }}
  mode: merge
  key: id
  order_by: changed_at
  delete_when: is_deleted
  columns:
    id: {from: Id, type: string, required: true}
    name: {from: Name, type: string}
    is_deleted: {from: IsDeleted, type: boolean}
    changed_at: {from: SystemModstamp, type: timestamptz}
streams: [Account, Contact]
