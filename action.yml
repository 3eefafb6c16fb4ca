name: assay
description: Install assay and run the project's tests with it.
inputs:
  args:
    description: The paths and options of `assay run`. Quotes group words as in a shell, and nothing is expanded.
    default: ""
  extras:
    description: assay's extras to install, separated by commas, such as `docdb,fuzz` or `all`.
    default: ""
  packages:
    description: Further arguments of `pip install`, for what plugins and Python test files import.
    default: ""
  python:
    description: The Python that runs assay. It must be 3.11 or later.
    default: python3
  working-directory:
    description: The folder to run in.
    default: .
runs:
  using: composite
  # Inputs reach the scripts only as variables, so that no text of theirs is ever run as a command.
  steps:
    - name: Install assay
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_EXTRAS: ${{ inputs.extras }}
        ACTION_PACKAGES: ${{ inputs.packages }}
        ACTION_PYTHON: ${{ inputs.python }}
      run: |
        home="$RUNNER_TEMP/assay-action"
        "$ACTION_PYTHON" -m venv --clear "$home/venv"
        "$home/venv/bin/python" -P -c '
        import os, shlex, sys
        packages = shlex.split(os.environ["ACTION_PACKAGES"])
        os.execv(sys.executable, [sys.executable, "-P", "-m", "pip", "install", "--quiet", sys.argv[1], *packages])
        ' "$GITHUB_ACTION_PATH${ACTION_EXTRAS:+[$ACTION_EXTRAS]}"
        # Only assay goes on the PATH, so that the job keeps its own Python.
        mkdir -p "$home/bin"
        ln -sf "$home/venv/bin/assay" "$home/bin/assay"
        echo "$home/bin" >> "$GITHUB_PATH"
    - name: Run assay
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_ARGS: ${{ inputs.args }}
      run: |
        exec "$RUNNER_TEMP/assay-action/venv/bin/python" -P -c '
        import os, shlex, sys
        os.execv(sys.argv[1], [sys.argv[1], "run", *shlex.split(os.environ.pop("ACTION_ARGS"))])
        ' "$RUNNER_TEMP/assay-action/bin/assay"
