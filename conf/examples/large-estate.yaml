# Twelve policies for 800 workspaces and 25 teams. A new team is one more line.
sources:
  tfc:
    type: tfc
    secret: ${TFC_HMAC_TOKEN}
    api: {token: "${TFC_TOKEN}", organizations: [acme], poll: 5m, starved_after: 10m, stale_after: 48h}

teams:
  payments: {projects: Payments, workspaces: pay-*, vars: {pager: "${PD_PAYMENTS}", approvers: S01AB3CD, lead: U01EF6GH, zone: Europe/Berlin}}
  web: {projects: Web, workspaces: web-*, vars: {pager: "${PD_WEB}", approvers: S02AB3CD, lead: U02EF6GH, zone: America/New_York}}
  data: {projects: Data, workspaces: data-*, vars: {pager: "${PD_DATA}", approvers: S03AB3CD, lead: U03EF6GH, zone: Europe/Berlin}}
  infra: {projects: Infra, workspaces: infra-*, vars: {pager: "${PD_INFRA}", approvers: S04AB3CD, lead: U04EF6GH, zone: Europe/London}}
  risk: {projects: Risk, workspaces: risk-*, vars: {pager: "${PD_RISK}", approvers: S05AB3CD, lead: U05EF6GH, zone: Asia/Singapore}}
  search: {projects: Search, workspaces: search-*, vars: {pager: "${PD_SEARCH}", approvers: S06AB3CD, lead: U06EF6GH, zone: Europe/Berlin}}
  mobile: {projects: Mobile, workspaces: mobile-*, vars: {pager: "${PD_MOBILE}", approvers: S07AB3CD, lead: U07EF6GH, zone: America/New_York}}
  identity: {projects: Identity, workspaces: identity-*, vars: {pager: "${PD_IDENTITY}", approvers: S08AB3CD, lead: U08EF6GH, zone: Europe/Berlin}}
  billing: {projects: Billing, workspaces: billing-*, vars: {pager: "${PD_BILLING}", approvers: S09AB3CD, lead: U09EF6GH, zone: Europe/London}}
  ads: {projects: Ads, workspaces: ads-*, vars: {pager: "${PD_ADS}", approvers: S10AB3CD, lead: U10EF6GH, zone: Asia/Singapore}}
  media: {projects: Media, workspaces: media-*, vars: {pager: "${PD_MEDIA}", approvers: S11AB3CD, lead: U11EF6GH, zone: Europe/Berlin}}
  maps: {projects: Maps, workspaces: maps-*, vars: {pager: "${PD_MAPS}", approvers: S12AB3CD, lead: U12EF6GH, zone: America/New_York}}
  messaging: {projects: Messaging, workspaces: messaging-*, vars: {pager: "${PD_MESSAGING}", approvers: S13AB3CD, lead: U13EF6GH, zone: Europe/Berlin}}
  growth: {projects: Growth, workspaces: growth-*, vars: {pager: "${PD_GROWTH}", approvers: S14AB3CD, lead: U14EF6GH, zone: Europe/London}}
  ml: {projects: ML, workspaces: ml-*, vars: {pager: "${PD_ML}", approvers: S15AB3CD, lead: U15EF6GH, zone: Asia/Singapore}}
  network: {projects: Network, workspaces: network-*, vars: {pager: "${PD_NETWORK}", approvers: S16AB3CD, lead: U16EF6GH, zone: Europe/Berlin}}
  storage: {projects: Storage, workspaces: storage-*, vars: {pager: "${PD_STORAGE}", approvers: S17AB3CD, lead: U17EF6GH, zone: America/New_York}}
  support: {projects: Support, workspaces: support-*, vars: {pager: "${PD_SUPPORT}", approvers: S18AB3CD, lead: U18EF6GH, zone: Europe/Berlin}}
  finance: {projects: Finance, workspaces: finance-*, vars: {pager: "${PD_FINANCE}", approvers: S19AB3CD, lead: U19EF6GH, zone: Europe/London}}
  people: {projects: People, workspaces: people-*, vars: {pager: "${PD_PEOPLE}", approvers: S20AB3CD, lead: U20EF6GH, zone: Asia/Singapore}}
  partners: {projects: Partners, workspaces: partners-*, vars: {pager: "${PD_PARTNERS}", approvers: S21AB3CD, lead: U21EF6GH, zone: Europe/Berlin}}
  devices: {projects: Devices, workspaces: devices-*, vars: {pager: "${PD_DEVICES}", approvers: S22AB3CD, lead: U22EF6GH, zone: America/New_York}}
  games: {projects: Games, workspaces: games-*, vars: {pager: "${PD_GAMES}", approvers: S23AB3CD, lead: U23EF6GH, zone: Europe/Berlin}}
  labs: {projects: Labs, workspaces: labs-*, vars: {pager: "${PD_LABS}", approvers: S24AB3CD, lead: U24EF6GH, zone: Europe/London}}
  logistics: {projects: Logistics, workspaces: logistics-*, vars: {pager: "${PD_LOGISTICS}", approvers: S25AB3CD, lead: U25EF6GH, zone: Asia/Singapore}}

x-slack: &slack {type: slack, token: "${SLACK_BOT_TOKEN}"}
x-mail: &mail {type: email, url: "smtp://mail.example.com:587", from: tfbell@example.com}
destinations:
  chat: {<<: *slack, channel: "#tf-{{team}}"}
  mail: {<<: *mail, to: "{{team}}@example.com"}
  page: {type: pagerduty, routing_key: "{{team.pager}}", fallback: {to: [mail, chat], after: 5m}}
  platform: {type: pagerduty, routing_key: "${PD_PLATFORM}", fallback: [ops, failures]}
  security: {type: pagerduty, routing_key: "${PD_SECURITY}", fallback: [ops, failures]}
  failures: {<<: *slack, channel: "#tf-failures"}
  unowned: {<<: *slack, channel: "#tf-unowned"}
  ops: {<<: *mail, to: ops@example.com}
  audit: {<<: *mail, to: audit@example.com, resolved: false}

windows:
  day: {from: "08:00", to: "19:00", zone: "{{team.zone}}"}
  office: {days: mon-fri, from: "08:00", to: "19:00", zone: "{{team.zone}}"}

ignore_drift:
  - {attribute: [tags, tags_all]}
  - {resource_type: aws_autoscaling_group, attribute: desired_capacity}

x-outage: &outage {name: outage, count: 20, within: 5m, wait: 1m}
x-pool: &pool {match: {kind: pool.starved}, same: labels.pool}
rules:
  - {name: production, match: [{tag.env: prod}, {workspace: "*-prod"}], set: {env: prod}}
  - name: audit
    match: [{kind: run.applied, labels.env: prod}, {kind: run.failed, phase: apply, labels.env: prod}]
    always: true
    to: audit
  - {name: never alert, match: {kind: [run.canceled, run.discarded]}, stop: true}
  - {name: starved pools, match: {kind: pool.starved}, to: platform, stop: true}
  - {name: auto destroy, match: {kind: workspace.destroy_reminder}, always: true, to: chat, stop: true}
  - name: security drift
    match: {drift: true, labels.env: prod, resource_type: ["*_iam_*", "*_kms_*", "*firewall*", "*security_group*"]}
    to: security

  # Failures. One that is not known to be in the plan pages, and all count toward an outage.
  - name: failed production applies
    match: &apply {kind: run.failed, labels.env: prod}
    unless: {phase: plan}
    to: page
    storm: {<<: *outage, to: [platform, failures]}
    unless_open: *pool
  - {name: failures, match: {kind: run.failed}, to: failures, storm: {<<: *outage, to: platform}, unless_open: *pool}
  - name: no owner
    match: {min_severity: warning}
    unless: {team: "*"}
    to: unowned
    storm: {count: 20, within: 5m}
    unless_open: *pool
  - {name: their teams, match: *apply, unless: {phase: plan}, to: chat, storm: *outage, unless_open: *pool, stop: true}
  - name: other failures
    match: {kind: run.failed}
    hold_until: day
    to: chat
    storm: {count: 20, within: 5m, wait: 1m}
    unless_open: *pool

  # Drift and health.
  - {name: production drift, match: {drift: true, labels.env: prod}, hold_until: day, remind: 7d, to: chat, stop: true}
  - {name: other drift, match: {drift: true}, digest: {at: "09:00", days: mon-fri, zone: Europe/Berlin}, to: mail}
  - {name: production checks, match: {kind: check.failed, labels.env: prod}, to: chat}
  - name: assessments
    match: [{kind: assessment.failed, min_count: 2}, {kind: assessment.stale, labels.env: prod}]
    hold_until: day
    to: chat

  # Approvals.
  - name: the lead
    match: &waiting {kind: run.needs_attention, labels.env: prod}
    after: 4h
    during: office
    remind: 24h
    to: chat
    mention: "{{team.lead}}"
  - name: urgent approvals
    match: [{<<: *waiting, min_destroy: 1}, {<<: *waiting, status: policy_override}]
    to: chat
    mention: "{{team.approvers}}"
    stop: true
  - {name: approvals, match: *waiting, after: 30m, hold_until: day, to: chat, mention: "{{team.approvers}}"}

# Unless it says otherwise, a test begins on a Monday at 13:00 in Berlin, where payments and data are.
tests:
  - name: 1. a failed production apply pages until an apply works; a failed plan only posts
    steps:
      - {event: {kind: run.failed, workspace: pay-prod, phase: apply}, expect: {to: audit}}
      - {at: 1m, expect: {opens: [page-payments, chat-payments, failures]}}
      - {event: {kind: run.applied, workspace: pay-prod}, expect: {resolves: [page-payments, chat-payments, failures]}}
      - {at: 10m, event: {kind: run.failed, workspace: data-prod, phase: plan}}
      - {at: 11m, expect: {to: [chat-data, failures]}}

  - name: 2. a canceled run alerts nobody, and ends its reminders
    steps:
      - {event: {kind: run.canceled, workspace: pay-prod, run_id: run-1}, expect: {to: []}}
      - {event: {kind: run.needs_attention, workspace: pay-prod, run_id: run-2}}
      - {at: 30m, expect: {opens: chat-payments}}
      - {event: {kind: run.discarded, workspace: pay-prod, run_id: run-2}, expect: {resolves: chat-payments, open: 0}}
      - {at: 7d, expect: {to: []}}

  - name: 3. the tag goes before the project, and that before the name
    steps:
      - {event: {kind: check.failed, workspace: pay-a-prod, project: Data, tags: "team:web"}, expect: {to: chat-web}}
      - {event: {kind: check.failed, workspace: pay-b-prod, project: Data}, expect: {to: chat-data}}
      - {event: {kind: check.failed, workspace: pay-c-prod}, expect: {to: chat-payments}}
      - {event: {kind: check.failed, workspace: legacy-prod}, expect: {to: unowned}}

  - name: 4. production drift posts once, again when it changes, and weekly until it is gone
    steps:
      - {event: &drift {kind: drift.detected, workspace: pay-prod, resources: aws_s3_bucket.a}, expect: {to: chat-payments}}
      - {at: 1d, event: *drift, expect: {to: []}}
      - {at: 2d, event: {<<: *drift, resources: [aws_s3_bucket.a, aws_s3_bucket.b]}, expect: {to: chat-payments}}
      - {at: 6d, expect: {to: []}}
      - {at: 7d, expect: {messages: {chat-payments: 1}}}
      - {event: {kind: drift.cleared, workspace: pay-prod}, expect: {resolves: chat-payments}}

  - name: 5. drift on a role pages security; tags and capacity are no drift
    steps:
      - {event: {<<: *drift, resources: {address: aws_iam_role.ci, attributes: tags}}, expect: {to: [], open: 0}}
      - {event: {<<: *drift, resources: {address: aws_autoscaling_group.a, attributes: desired_capacity}}, expect: {to: []}}
      - {event: {<<: *drift, resources: {address: aws_iam_role.ci, attributes: policy}}, expect: {to: [security, chat-payments]}}

  - name: 6. the weekend's other drift is one mail for each team on Monday at nine
    steps:
      - {at: 2025-03-29T12:00:00+01:00, event: {<<: *drift, workspace: "data-{n}"}, times: 40}
      - {event: {<<: *drift, workspace: web-dev}}
      - {at: 2025-03-31T08:59:00+02:00, expect: {to: []}}
      - {at: 2025-03-31T09:00:00+02:00, expect: {to: [mail-data, mail-web], messages: {mail-data: 1}}}
      - {at: 2025-04-02T00:00:00+02:00, expect: {to: []}}

  - name: 7. an approval escalates in working hours; one that destroys or needs an override, at once
    steps:
      - {at: 2025-01-10T17:00:00+01:00, event: &run {kind: run.needs_attention, workspace: pay-prod, run_id: run-1}, expect: {to: []}}
      - {at: 2025-01-10T17:30:00+01:00, expect: {to: chat-payments}}
      - {at: 2025-01-13T09:59:00+01:00, expect: {to: []}}
      - {at: 2025-01-13T10:00:00+01:00, expect: {to: chat-payments}}
      - {at: 2025-01-14T10:00:00+01:00, expect: {messages: {chat-payments: 1}}}
      - {event: {<<: *run, workspace: web-prod, counts: {destroy: 12}}, expect: {to: chat-web}}
      - {event: {<<: *run, workspace: data-prod, status: policy_override}, expect: {to: chat-data}}

  - name: 8. a starved pool pages the platform team, and holds its failures back meanwhile
    steps:
      - {event: {kind: agent.stopped, labels: {agent: a1, pool: main}}, expect: {to: []}}
      - {event: {kind: pool.starved, labels: {pool: main}}, expect: {to: platform}}
      - {event: {kind: run.failed, workspace: pay-prod, labels: {pool: main}}}
      - {at: 1h, expect: {to: []}}
      - {event: {kind: pool.recovered, labels: {pool: main}}, expect: {resolves: platform}}
      - {at: 62m, expect: {opens: [page-payments, chat-payments, failures]}}

  - name: 9. more than twenty failures are one page and one summary, even if few are in production
    steps:
      - {event: {kind: run.failed, workspace: "pay-{n}-prod", phase: apply}, times: 3, expect: {to: audit}}
      - {event: {kind: run.failed, workspace: "data-{n}", phase: plan}, times: 40}
      - at: 10m
        expect:
          to: [platform, failures, chat-payments, chat-data]
          messages: {platform: 1, failures: 1, chat-payments: 1, chat-data: 1}

  - name: 10. failed checks go at once, and an assessment's second error or long absence by day
    steps:
      - {at: 2025-01-06T23:00:00+01:00, event: {kind: check.failed, workspace: pay-prod}, expect: {to: chat-payments}}
      - {at: 12h, event: {kind: assessment.failed, workspace: data-dev}, expect: {to: []}}
      - {at: 36h, event: {kind: assessment.failed, workspace: data-dev}, expect: {to: chat-data}}
      - {event: {kind: assessment.stale, workspace: pay-b-prod}, expect: {to: chat-payments}}

  - name: 11. the team's night and a silence hold messages back, but no resolve or auto destroy
    steps:
      - {at: 2025-01-06T18:00:00+01:00, event: *drift, expect: {to: chat-payments}}
      - {at: 2h, event: {<<: *drift, workspace: web-prod}, expect: {to: chat-web}} # 14:00 in New York
      - {event: {<<: *drift, workspace: "data-{n}-prod"}, times: 2, expect: {to: []}}
      - {silence: {match: {workspace: "*"}, for: 2h}, event: {kind: check.failed, workspace: ads-prod}, expect: {to: []}}
      - {event: {kind: drift.cleared, workspace: pay-prod}, expect: {resolves: chat-payments}}
      - {event: {kind: workspace.destroy_reminder, workspace: pay-dev}, expect: {to: chat-payments}}
      - {at: 4h, event: {kind: drift.cleared, workspace: data-1-prod}, expect: {to: chat-ads}}
      - {at: 2025-01-07T08:00:00+01:00, expect: {messages: {chat-data: 1}}}

  - name: 12. every production apply is audited, whatever else holds
    steps:
      - {silence: {match: {workspace: "*"}, for: 2h}, event: {kind: run.applied, workspace: legacy-prod}, expect: {to: audit}}
      - {event: {kind: run.failed, workspace: pay-prod, phase: apply}, expect: {to: audit}}
      - {event: {kind: run.applied, workspace: pay-dev}, expect: {to: []}}
