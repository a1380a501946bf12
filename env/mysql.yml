# MySQL and its client, for the tests and benchmarks of the database source. MariaDB is the system's.
channels: [conda-forge, nodefaults]
dependencies:
  - mysql-server=9.6
  - mysql-client=9.6
