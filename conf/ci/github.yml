# Copy this to .github/workflows/, and conf/github-action/ to .github/actions/tfbell/. Set the
# variables TFBELL_RELEASES and TFBELL_VERSION, and the secret TFBELL_SLACK_URL.
name: Terraform

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read

# One at a time, so that each run restores the state that the last one saved.
concurrency: terraform-${{ github.event_name }}

jobs:
  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with: {terraform_wrapper: false}
      - run: terraform -chdir=live/prod init
      - uses: ./.github/actions/tfbell
        with:
          command: run
          arguments: --tag team:web -- terraform apply -auto-approve
          working-directory: live/prod
          releases: ${{ vars.TFBELL_RELEASES }}
          version: ${{ vars.TFBELL_VERSION }}
        env:
          TFBELL_SLACK_URL: ${{ secrets.TFBELL_SLACK_URL }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with: {terraform_wrapper: false}
      - uses: ./.github/actions/tfbell
        with:
          command: drift
          arguments: --recursive live/
          releases: ${{ vars.TFBELL_RELEASES }}
          version: ${{ vars.TFBELL_VERSION }}
        env:
          TFBELL_SLACK_URL: ${{ secrets.TFBELL_SLACK_URL }}
