name: logscan
description: Gate a benchmark against its history, comment on the pull request, and keep the history on a branch
inputs:
  run:
    description: The benchmark's command
    default: ""
  shell:
    description: What runs that command, with {0} for its file, such as bash -el {0} for conda
    default: bash -e -o pipefail {0}
  results:
    description: The file that holds the results. By default, what `run` prints
    default: ""
  job:
    description: In a matrix, this job's name, which keeps its history and its comment apart
    default: ""
  query:
    description: A query in logscan.toml that fetches the history. Without one, the default branch's runs are recorded
    default: ""
  check-flags:
    description: More flags for `logscan check`, such as --min-change 5
    default: ""
  confirm:
    description: When to run a pull request in turns with its base. auto (where the history cannot judge), always or never
    default: auto
  confirm-minutes:
    description: The most time for those runs
    default: "20"
  comment:
    description: Whether to keep a comment on the pull request
    default: "true"
  watch:
    description: Whether to open an issue for each new regression. Set LOGSCAN_SLACK_URL for a message too
    default: "false"
  store-branch:
    description: The branch that keeps the store
    default: logscan-store
  token:
    description: The token for fetching, posting and pushing the store
    default: ${{ github.token }}
  python:
    description: The Python, 3.11 or newer, that runs logscan. By default the machine's own, or else setup-python's
    default: ""
outputs:
  report:
    description: The path of the HTML report, if there is any history
    value: ${{ steps.report.outputs.path }}
runs:
  using: composite
  steps:
    - id: install
      name: Install logscan
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" install
    - id: python
      if: steps.install.outputs.needs-python
      uses: actions/setup-python@v6
      continue-on-error: true # the next step says what to do instead
      with:
        python-version: "3.12"
        update-environment: false # the benchmark keeps the job's own Python
    - if: steps.install.outputs.needs-python
      name: Install logscan with that Python
      shell: bash
      env:
        SETUP_PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" install-with-setup-python
    - name: Restore the store and fetch the history
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        JOB_TOKEN: ${{ github.token }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_CONFIRM: ${{ inputs.confirm }}
        INPUT_QUERY: ${{ inputs.query }}
        INPUT_STORE_BRANCH: ${{ inputs.store-branch }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" restore
    # The benchmark is not given the token.
    - name: Run the benchmark
      shell: bash
      env:
        JOBS_IN_MATRIX: ${{ strategy.job-total }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SHELL: ${{ inputs.shell }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_QUERY: ${{ inputs.query }}
        INPUT_CHECK_FLAGS: ${{ inputs.check-flags }}
        INPUT_CONFIRM: ${{ inputs.confirm }}
        INPUT_CONFIRM_MINUTES: ${{ inputs.confirm-minutes }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" measure
    - name: Check, tell people, and save the store
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        JOB_TOKEN: ${{ github.token }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        COMMIT_BEFORE: ${{ github.event.before }}
        MATRIX_ROW: ${{ toJSON(matrix) }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_QUERY: ${{ inputs.query }}
        INPUT_CHECK_FLAGS: ${{ inputs.check-flags }}
        INPUT_CONFIRM: ${{ inputs.confirm }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_WATCH: ${{ inputs.watch }}
        INPUT_STORE_BRANCH: ${{ inputs.store-branch }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" judge
    - id: report
      name: Write the report
      shell: bash
      continue-on-error: true
      env:
        INPUT_JOB: ${{ inputs.job }}
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" report
    - if: steps.report.outputs.path
      uses: actions/upload-artifact@v7
      continue-on-error: true # it fails on Enterprise Server, and when the storage quota is spent
      with:
        name: ${{ steps.report.outputs.name }}
        path: ${{ steps.report.outputs.path }}
        overwrite: true
    # Last, so that a failed gate still saves the store and publishes the report.
    - name: Conclude
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/steps.sh" conclude
