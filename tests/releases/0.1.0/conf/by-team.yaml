# Send each team its own workspaces' news. A new team is one more destination.

sources:
  tfc:
    type: tfc
    secret: ${TFC_HMAC_TOKEN}
    api: # webhooks carry no tags, so they are looked up
      token: ${TFC_TOKEN}
      organizations: [acme]

destinations:
  team-payments: {type: slack, url: "${SLACK_PAYMENTS_URL}"}
  team-web: {type: slack, url: "${SLACK_WEB_URL}"}
  platform: {type: slack, url: "${SLACK_PLATFORM_URL}"}

rules:
  # The first rule that knows the owner wins.
  - name: owner from the team tag
    set: {owner: "{{tag.team}}"}
  - name: owner from the workspace name
    match: {workspace: [pay-*, billing-*]}
    set: {owner: payments}

  - name: tell the owner
    match: {min_severity: warning}
    to: "team-{{labels.owner}}"

  # No owner, or one without a destination.
  - name: unowned
    otherwise: true
    match: {min_severity: warning}
    to: platform

tests:
  - name: the tag goes before the name
    event: {kind: run.failed, workspace: pay-site, tags: ["team:web"]}
    expect: {to: team-web}
  - name: the name will do
    event: {kind: run.failed, workspace: billing-db}
    expect: {to: team-payments, labels: {owner: payments}}
  - name: a team with no destination is not lost
    event: {kind: run.failed, workspace: lake, tags: ["team:data"]}
    expect: {to: platform}
