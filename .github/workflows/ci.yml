name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          # The oldest that Rowtide supports.
          node-version: "20.19"
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The tests install MariaDB with sudo and apt, and its package would try to take over MySQL's data.
      - name: Remove the runner's MySQL
        run: |
          sudo DEBIAN_FRONTEND=noninteractive apt-get -y purge 'mysql-server*' 'mysql-client*'
          sudo rm -rf /var/lib/mysql
      - run: .ci/run
