# Tell Slack about drift, and about nothing else.

sources:
  tfc: # served at POST /hooks/tfc
    type: tfc
    secret: ${TFC_HMAC_TOKEN} # the token of the workspace's notification configuration

destinations:
  platform:
    type: slack
    url: ${SLACK_WEBHOOK_URL}

rules:
  # The end of the drift needs no rule: it goes to whoever was told of it.
  - name: drift
    match: {drift: true}
    to: platform

tests:
  - name: drift is told once, and again when it grows
    steps:
      - event: {kind: drift.detected, workspace: web, counts: {drifted: 2}}
        expect: {to: platform}
      - at: 1d
        event: {kind: drift.detected, workspace: web, counts: {drifted: 2}}
        expect: {to: []}
      - at: 2d
        event: {kind: drift.detected, workspace: web, counts: {drifted: 5}}
        expect: {to: platform}
  - name: a failed run is not drift
    event: {kind: run.failed, workspace: web}
    expect: {to: []}
