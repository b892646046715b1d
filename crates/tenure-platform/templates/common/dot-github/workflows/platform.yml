# The README lists the variables and environments that this needs.
name: platform

on:
  pull_request:
  push:
    branches: ["@@branch@@"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      clusters: ${{ steps.clusters.outputs.names }}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: ./.github/actions/tenure
        with:
          url: ${{ vars.TENURE_URL }}
          sha256: ${{ vars.TENURE_SHA256 }}
      - run: tenure check --strict --fetch
      - name: Judge what the change would delete
        if: github.base_ref
        run: tenure check --fetch --base "$GITHUB_BASE_REF"
      - id: clusters
        run: echo "names=$(ls clusters | jq -Rnc '[inputs]')" >> "$GITHUB_OUTPUT"

  # Only merged code gets credentials. The plan that was judged is the one that is applied.
  terraform:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        cluster: ${{ fromJSON(needs.check.outputs.clusters) }}
    environment: ${{ matrix.cluster }}
    concurrency: terraform-${{ matrix.cluster }}
    permissions: {contents: read, id-token: write}
    env:
      ROOT: clusters/${{ matrix.cluster }}/terraform
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/tenure
        with:
          url: ${{ vars.TENURE_URL }}
          sha256: ${{ vars.TENURE_SHA256 }}
      - uses: hashicorp/setup-terraform@v3
        with: {terraform_version: 1.15.5, terraform_wrapper: false}
      - if: vars.AWS_ROLE_ARN
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - if: ${{ !vars.AWS_ROLE_ARN }}
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && printenv CONTENT > "$RUNNER_TEMP/kubeconfig")
          echo "KUBE_CONFIG_PATH=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - run: terraform -chdir="$ROOT" init -input=false
      - run: terraform -chdir="$ROOT" plan -input=false -out=saved.tfplan
      - run: tenure check . --fetch --plan "$ROOT/saved.tfplan"
      - run: terraform -chdir="$ROOT" apply -input=false saved.tfplan
