name: Install tenure
description: Puts a release of tenure on the PATH
inputs:
  url:
    description: The address of tenure-x86_64-unknown-linux-musl.tar.gz
    required: true
  sha256:
    description: Its checksum
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        URL: ${{ inputs.url }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        mkdir "$RUNNER_TEMP/tenure" && cd "$RUNNER_TEMP/tenure"
        curl --fail --silent --show-error --location --output archive "${URL:?set the variable TENURE_URL}"
        echo "${SHA256:?set the variable TENURE_SHA256}  archive" | sha256sum --check
        tar -xzf archive && pwd >> "$GITHUB_PATH"
