# Runs the suites in cts/ on four databases, and merges the results into one matrix.
name: Compatibility

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  # What pip installs assay from, such as git+URL@COMMIT.
  ASSAY_SOURCE: ${{ vars.ASSAY_SOURCE }}

jobs:
  run:
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: mongodb, variable: MONGODB_URI, image: "mongo:8" }
          - { target: ferretdb, variable: FERRETDB_URI }
          - { target: azure-cosmos-db, variable: COSMOS_DB_URI }
          - { target: amazon-documentdb, variable: DOCUMENTDB_URI }
    # Amazon DocumentDB can be reached only from inside its VPC.
    runs-on: ${{ matrix.target == 'amazon-documentdb' && vars.DOCUMENTDB_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 30
    services:
      # With no image, nothing is started.
      database:
        image: ${{ matrix.image }}
        ports: ["127.0.0.1:27017:27017"]
        options: --health-cmd "mongosh --quiet --eval 1" --health-interval 2s --health-retries 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "assay[docdb] @ ${ASSAY_SOURCE:?set the repository variable ASSAY_SOURCE}"
      - name: Fetch the certificates that Amazon's URIs name
        if: matrix.target == 'amazon-documentdb'
        run: curl --fail --silent --show-error -O https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem
      - name: Run the suites
        env:
          TARGET: ${{ matrix.target }}
          VARIABLE: ${{ matrix.variable }}
          URI: ${{ matrix.image && 'mongodb://127.0.0.1:27017/' || secrets[matrix.variable] }}
        run: |
          # A missing secret arrives as an empty text. Left unset, it blocks the target.
          if [ -n "$URI" ]; then export "$VARIABLE=$URI"; fi
          assay run cts --target "$TARGET" --report "json=parts/$TARGET.json"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.target }}
          path: parts/

  matrix:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "assay @ ${ASSAY_SOURCE:?set the repository variable ASSAY_SOURCE}"
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: parts
          merge-multiple: true
      # Each part is named, so that a job that left no report is an error.
      - name: Merge into one matrix
        run: >-
          assay report parts/mongodb.json parts/ferretdb.json parts/azure-cosmos-db.json parts/amazon-documentdb.json
          --report html=matrix.html
      - name: Write the compatibility page
        if: ${{ !cancelled() }}
        run: >-
          assay scoreboard parts/mongodb.json parts/ferretdb.json parts/azure-cosmos-db.json parts/amazon-documentdb.json
          --report html=scoreboard.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: matrix
          path: "*.html"
