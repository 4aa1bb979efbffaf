# What acknowledging and accepting hold back, on a simulated clock. test_answers.py runs it.
destinations:
  team: {type: stdout}
  lead: {type: stdout}
  audit: {type: stdout}
  security: {type: stdout}
  oncall: {type: pagerduty, routing_key: "${KEY:-0123456789abcdef0123456789abcdef}"}

rules:
  - {name: audit, match: {workspace: audited}, always: true, to: audit}
  - {name: worse, match: {status: worse}, severity: critical}
  - {name: failures, match: {kind: run.failed}, unless: {workspace: w*}, remind: 6h, to: team}
  - {name: applies, match: {kind: run.failed, phase: apply}, to: oncall}
  - {name: escalate, match: {kind: run.failed}, after: 30m, to: lead}
  - {name: many, match: {kind: run.failed, workspace: w*}, to: team, storm: {count: 1, within: 1h}}
  - {name: drift, match: {kind: drift.detected}, to: team}
  - {name: iam, match: {kind: drift.detected, resource_type: aws_iam_*}, to: security}

tests:
  - name: it holds escalations, reminders and further failures, and then they are sent
    steps:
      - {event: &failed {kind: run.failed, workspace: db}, ack: db, expect: {to: team}}
      - {at: 1h, event: *failed, expect: {to: []}}
      - {at: 23h59m, expect: {to: []}}
      - {at: 24h, expect: {messages: {team: 1, lead: 1}}}
  - name: taking it back sends what is owed
    steps:
      - {event: *failed, ack: {problem: db, for: 4h}}
      - {at: 1h, ack: {problem: db, undo: true}, expect: {to: lead}}
  - name: a shorter one takes its place
    steps:
      - {event: *failed, ack: db}
      - {at: 1h, ack: {problem: db, for: 1h}, expect: {to: []}}
      - {at: 2h, expect: {to: lead}}
  - name: a higher severity and a new rule still send
    steps:
      - {event: *failed, ack: db}
      - {event: {kind: run.failed, workspace: db, phase: apply}, expect: {to: oncall}}
      - {event: {kind: run.failed, workspace: db, status: worse}, expect: {to: team}}
  - name: so do resolves and always rules
    steps:
      - {event: &audited {kind: run.failed, workspace: audited}, ack: audited}
      - {event: *audited, expect: {to: audit}}
      - {event: {kind: run.applied, workspace: audited}, expect: {resolves: [audit, team]}}
  - name: it says nothing of the next problem
    steps:
      - {event: *failed, ack: db}
      - {event: {kind: run.applied, workspace: db}}
      - {event: *failed, expect: {to: team}}
      - {at: 31m, expect: {to: lead}}
  - name: whoever has a storm has its members
    steps:
      - {event: {kind: run.failed, workspace: "w{n}"}, times: 4}
      - {ack: w1}
      - {ack: {problem: "tfbell:storm=many:storm", for: 2h}}
      - {at: 1h, expect: {messages: {lead: 0}}}
      - {at: 2h, expect: {messages: {lead: 3}}}
  - name: less drift is held, and other drift is not
    steps:
      - {event: {kind: drift.detected, workspace: db, resources: [a.x, a.y]}, ack: db}
      - {event: {kind: drift.detected, workspace: db, resources: [a.x]}, expect: {to: []}}
      - {event: {kind: drift.detected, workspace: db, resources: [a.z]}, expect: {to: team}}

  - name: accepted drift resolves, stays quiet, and comes back
    steps:
      - {event: &tags {kind: drift.detected, workspace: db, resources: [{address: a.x, attributes: tags}]}}
      - {accept: {problem: db, for: 200d}, expect: {resolves: team, open: 0}}
      - {at: 2d, event: *tags, expect: {to: [], open: 0}}
      - {at: 199d, expect: {to: []}}
      - {at: 200d, expect: {opens: team, messages: {team: 1}, open: 1}}
  - name: drift that has cleared does not come back
    steps:
      - {event: *tags, accept: {problem: db, for: 200d}}
      - {at: 1d, event: {kind: drift.cleared, workspace: db}, expect: {to: []}}
      - {at: 201d, expect: {to: [], open: 0}}
  - name: another attribute, action or resource alerts
    steps:
      - {event: *tags, accept: db}
      - event: {kind: drift.detected, workspace: db, resources: [{address: a.x, attributes: [tags, ami]}]}
        expect: {opens: team}
      - {event: *tags, expect: {resolves: team, open: 0}}
      - event: {kind: drift.detected, workspace: db, resources: [{address: a.x, action: delete}]}
        expect: {opens: team}
      - event: {kind: drift.detected, workspace: db, resources: [{address: a.x, attributes: tags}, aws_iam_role.ci]}
        expect: {opens: [security, team]}
  - name: accepting a part is no news, and resolves for those who heard only of that part
    steps:
      - {event: &both {kind: drift.detected, workspace: db, resources: [a.x, aws_iam_role.ci]}}
      - accept: {problem: db, resources: aws_iam_role.ci, for: 1h}
        expect: {to: security, resolves: security, open: 1}
      - {at: 30m, event: *both, expect: {to: []}}
      - {at: 1h, expect: {opens: [security, team]}}
  - name: it can be made longer, and taken back
    steps:
      - {event: *both, accept: {problem: db, for: 1h}}
      - {at: 30m, accept: {problem: db, for: 1d}, expect: {to: []}}
      - {at: 2h, accept: {problem: db, resources: a.x, undo: true}, expect: {to: team}}
      - {at: 25h, expect: {opens: [security, team]}}
