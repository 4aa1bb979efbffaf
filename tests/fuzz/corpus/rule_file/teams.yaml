teams:
  web: {workspaces: [web-*], include: team.yaml, vars: {hook: "${URL}", who: [here], zone: Europe/Berlin}}
  pay: {projects: Payments, match: {tag: pci}, vars: {hook: off, who: here, zone: UTC}}
destinations:
  chat: {type: slack, url: "{{team.hook}}"}
windows:
  office: {days: mon-fri, from: "08:00", to: "19:00", zone: "{{team.zone}}"}
rules:
  - {name: all, match: {team: "*"}, to: chat, hold_until: office, mention: "{{team.who}}", remind: 2 days}
destinations:
  own: {type: webhook, url: "{{team.hook}}"}
rules:
  - {name: mine, match: {kind: run.failed}, to: [own, chat], title: "{{team}}: {{labels.cause}}"}
