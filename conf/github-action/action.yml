name: tfbell
description: >-
  Check Terraform for drift, or run an apply, and tell Slack or a tfbell gateway. Give the step
  TFBELL_SLACK_URL, or TFBELL_URL and TFBELL_SECRET, in its env.

inputs:
  command:
    description: drift or run
    required: true
  arguments:
    description: The rest of the command line. A shell reads it, so put nothing untrusted in it.
    required: true
  releases:
    description: >-
      The URL or the folder that holds tfbell-VERSION-linux-ARCH.tar.gz. For a GitHub release, it
      ends in /releases/download/vVERSION.
    required: true
  version:
    description: The VERSION in that name.
    required: true
  sha256:
    description: The checksum that the tarball must have, from the release's SHA256SUMS.
  working-directory:
    description: Where to run it.
    default: .
  fail-on-drift:
    description: Whether drift fails the step. A check that could not be made always does.
    default: "false"

outputs:
  drifted:
    description: "true if the drift check exited with status 2"
    value: ${{ steps.tfbell.outputs.drifted }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh"'
      env:
        RELEASES: ${{ inputs.releases }}
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        TARGET: ${{ inputs.command }} ${{ inputs.working-directory }} ${{ toJSON(matrix) }}

    # Without a gateway, what has been said must outlast the runner's disk.
    - if: steps.install.outputs.state
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.state }}
        key: ${{ steps.install.outputs.key }}
        restore-keys: ${{ steps.install.outputs.prefix }}

    - id: tfbell
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/run.sh"
      working-directory: ${{ inputs.working-directory }}
      env:
        TFBELL_PROGRAM: ${{ steps.install.outputs.program }}
        TFBELL_COMMAND: ${{ inputs.command }}
        TFBELL_ARGUMENTS: ${{ inputs.arguments }}
        TFBELL_FAIL_ON_DRIFT: ${{ inputs.fail-on-drift }}
        STATE_DIRECTORY: ${{ steps.install.outputs.state }}

    - if: always() && steps.install.outputs.state
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.state }}
        key: ${{ steps.install.outputs.key }}
