# The peers of the benchmarks that no test needs: dlt, ConnectorX, and DuckDB with its reader of PostgreSQL.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pyiceberg=0.11.1
  - pyarrow=25.0
  - sqlalchemy=2.0
  - pip
  - pip:
      - connectorx==0.4.6
      - dlt==1.31.0
      - duckdb==1.5.1
      - duckdb-extension-postgres-scanner==1.5.1
      - psycopg2-binary==2.9.11
      - pyiceberg-core==0.9.1
