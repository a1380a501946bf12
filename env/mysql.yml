# A real MySQL server for the tests. MariaDB's comes from the system's packages.
channels: [conda-forge, nodefaults]
dependencies:
  - mysql-server=9.6
