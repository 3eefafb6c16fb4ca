- id: assay-lint
  name: assay lint
  description: Check assay's tests and assay.toml without running the tests.
  entry: assay lint
  language: python
  # A test may rest on any file, and a commit that only deletes one can break it too.
  always_run: true
  pass_filenames: false
