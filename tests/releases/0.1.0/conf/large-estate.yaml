# Hundreds of workspaces and three teams. A new team is three more destinations.

sources:
  tfc:
    type: tfc
    secret: ${TFC_HMAC_TOKEN}
    api: {token: "${TFC_TOKEN}", organizations: [acme]} # for tags, phases and resource names

x-slack: &slack {type: slack, token: "${SLACK_BOT_TOKEN}"}
x-mail: &mail {type: email, url: "smtp://mail.example.com:587", from: tfbell@example.com}

destinations:
  chat-payments: {<<: *slack, channel: "#payments"}
  chat-web: {<<: *slack, channel: "#web"}
  chat-data: {<<: *slack, channel: "#data"}
  mail-payments: {<<: *mail, to: payments@example.com}
  mail-web: {<<: *mail, to: web@example.com}
  mail-data: {<<: *mail, to: data@example.com}
  page-payments: {type: pagerduty, routing_key: "${PAGERDUTY_PAYMENTS}"}
  page-web: {type: pagerduty, routing_key: "${PAGERDUTY_WEB}"}
  page-data: {type: pagerduty, routing_key: "${PAGERDUTY_DATA}"}
  security: {type: pagerduty, routing_key: "${PAGERDUTY_SECURITY}"}
  leads: {<<: *slack, channel: "#team-leads"}
  unowned: {<<: *slack, channel: "#terraform-unowned"}
  audit: {<<: *mail, to: audit@example.com}

windows:
  office: {days: mon-fri, from: "08:00", to: "19:00", zone: Europe/Berlin}

ignore_drift:
  - attribute: [tags, tags_all]

rules:
  # The first rule that knows wins: the tag, else the project, else the name.
  - {name: owner by tag, match: {tag.team: [payments, web, data]}, set: {owner: "{{tag.team}}"}}
  - {name: payments by project, match: {project: Payments}, set: {owner: payments}}
  - {name: web by project, match: {project: Storefront}, set: {owner: web}}
  - {name: data by project, match: {project: Analytics}, set: {owner: data}}
  - {name: payments by name, match: {workspace: pay-*}, set: {owner: payments}}
  - {name: web by name, match: {workspace: web-*}, set: {owner: web}}
  - {name: data by name, match: {workspace: data-*}, set: {owner: data}}
  - {name: production, match: [{tag.env: prod}, {workspace: "*-prod"}], set: {env: prod}}

  - name: production applies are audited
    always: true
    match: [{kind: run.applied, labels.env: prod}, {kind: run.failed, phase: apply, labels.env: prod}]
    to: audit

  - name: security drift pages
    match:
      drift: true
      resource_type: ["*_iam_*", "*security_group*", "*firewall*", "*network_acl*"]
    severity: critical
    to: security
    stop: true

  - name: no owner
    match: {min_severity: warning}
    unless: {labels.owner: "*"}
    to: unowned
    stop: true

  # Only a failure that is known to be in the plan is spared the page.
  - name: failed production applies page
    match: {kind: run.failed, labels.env: prod}
    unless: {phase: plan}
    severity: critical
    to: "page-{{labels.owner}}"
    storm: {count: 20, within: 5m}
  - name: failures post
    match: {kind: run.failed}
    to: "chat-{{labels.owner}}"
    storm: {count: 20, within: 5m}

  - name: morning drift
    match: {drift: true}
    to: "mail-{{labels.owner}}"
    digest: {at: "09:00", days: mon-fri, zone: Europe/Berlin}

  - name: approvals that destroy
    match: {kind: run.needs_attention, min_destroy: 1}
    to: ["chat-{{labels.owner}}", leads]
    mention: here
    stop: true
  - name: forgotten approvals
    match: {kind: run.needs_attention}
    after: 30m
    to: "chat-{{labels.owner}}"
    mention: here
  - name: long forgotten approvals
    match: {kind: run.needs_attention}
    after: 4h
    remind: 24h
    to: leads

  - name: other errors post
    otherwise: true
    match: {min_severity: error}
    to: "chat-{{labels.owner}}"
  - name: warnings wait for office hours
    otherwise: true
    match: {severity: warning}
    to: "chat-{{labels.owner}}"
    hold_until: office

tests:
  - name: the tag goes before the project, and that before the name
    steps:
      - event: {kind: run.failed, workspace: pay-a, project: Analytics, tags: "team:web"}
        expect: {to: chat-web}
      - event: {kind: run.failed, workspace: pay-b, project: Analytics}
        expect: {to: chat-data}
      - event: {kind: run.failed, workspace: pay-c}
        expect: {to: chat-payments}
      - event: {kind: run.failed, workspace: legacy-prod, phase: apply}
        expect: {to: [unowned, audit]}

  - name: a failed production apply pages until an apply works
    steps:
      - event: {kind: run.failed, workspace: web-prod, phase: apply}
        expect: {to: [page-web, chat-web, audit], severity: critical}
      - event: {kind: run.applied, workspace: web-prod}
        expect: {to: [page-web, chat-web, audit], open: 0}

  - name: a failed plan only posts
    event: {kind: run.failed, workspace: web-prod, phase: plan}
    expect: {to: chat-web}

  - name: drift on a role pages security, unless only its tags differ
    steps:
      - event: {kind: drift.detected, workspace: web-a, resources: {address: aws_iam_role.ci, attributes: tags}}
        expect: {to: [], open: 0}
      - event: {kind: drift.detected, workspace: web-a, resources: {address: aws_iam_role.ci, attributes: policy}}
        expect: {to: security}

  - name: the weekend's drift is one mail on Monday at nine
    steps:
      - at: 2025-03-29T12:00:00+01:00
        event: {kind: drift.detected, workspace: "data-{n}", resources: aws_s3_bucket.logs}
        times: 40
        expect: {to: []}
      - {at: 2025-03-31T08:59:00+02:00, expect: {to: []}}
      - {at: 2025-03-31T09:00:00+02:00, expect: {to: mail-data, messages: {mail-data: 1}}}

  - name: an approval escalates until its run moves on
    steps:
      - {event: {kind: run.needs_attention, workspace: web-a, run_id: run-1}, expect: {to: []}}
      - {at: 30m, expect: {to: chat-web}}
      - {at: 4h, expect: {to: leads}}
      - {at: 5h, event: {kind: run.applying, workspace: web-a, run_id: run-1}, expect: {to: [chat-web, leads]}}
      - {at: 7d, expect: {to: []}}

  - name: an approval that destroys escalates at once
    event: {kind: run.needs_attention, workspace: web-a, run_id: run-1, counts: {destroy: 12}}
    expect: {to: [chat-web, leads]}

  - name: beyond twenty failures in five minutes, the rest are one page
    steps:
      - event: {kind: run.failed, workspace: "pay-{n}-prod", phase: apply}
        times: 200
        expect: {messages: {page-payments: 21, chat-payments: 21, audit: 200}}
      - at: 1h
        event: {kind: run.applied, workspace: "pay-{n}-prod"}
        times: 200
        expect: {messages: {page-payments: 21}, open: 0}

  - name: a warning at night waits for the morning
    steps:
      - {at: 2025-01-07T23:00:00+01:00, event: {kind: check.failed, workspace: web-a}, expect: {to: []}}
      - {at: 2025-01-08T08:00:00+01:00, expect: {to: chat-web}}
