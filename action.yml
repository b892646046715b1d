name: tenure check
description: Finds ownership faults across Terraform, Helm and Argo CD
branding:
  icon: git-pull-request
  color: blue

inputs:
  paths:
    description: The paths to check, one to a line
    default: .
  base:
    description: Report only what is new since this revision. It needs a checkout with `fetch-depth` 0
    default: ${{ github.base_ref }}
  fail-on:
    description: The least level that fails the step (error, warning, note or never)
    default: error
  arguments:
    description: More arguments for `tenure check`, one to a line
    default: ""
  sarif-file:
    description: Also write every finding, old ones too, to this file as SARIF
    default: ""
  token:
    description: The token with which a release of tenure is downloaded
    default: ${{ github.token }}

outputs:
  markdown-file:
    description: A file that holds the result, for a comment on the pull request
    value: ${{ steps.check.outputs.markdown-file }}

runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/install.sh"
      env:
        GH_TOKEN: ${{ inputs.token }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - id: check
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/check.sh"
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
