# Page for failed production runs, and tell Slack about all that needs a look.

sources:
  tfc:
    type: tfc
    secret: ${TFC_HMAC_TOKEN}

destinations:
  platform:
    type: slack
    url: ${SLACK_WEBHOOK_URL}
  oncall:
    type: pagerduty
    routing_key: ${PAGERDUTY_ROUTING_KEY}

rules:
  # A canceled or discarded run is not run.failed. The next successful run resolves the page.
  - name: production failures page
    match: {kind: run.failed, workspace: [prod-*, "*-prod"]}
    unless: {workspace: "*sandbox*"}
    severity: critical
    to: [oncall, platform]
    mention: here

  - name: anything else that matters
    otherwise: true
    match: {min_severity: warning}
    to: platform

tests:
  - name: a production failure pages, and the next apply resolves it
    steps:
      - event: {kind: run.failed, workspace: prod-db}
        expect: {to: [oncall, platform], severity: critical}
      - event: {kind: run.applied, workspace: prod-db}
        expect: {to: [oncall, platform], open: 0}
  - name: a sandbox only posts
    event: {kind: run.failed, workspace: prod-sandbox-1}
    expect: {to: platform}
  - name: a discarded run wakes nobody
    event: {kind: run.discarded, workspace: prod-db}
    expect: {to: []}
