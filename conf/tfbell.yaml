# The default rule file. It prints what needs a person's attention.
# A running gateway picks up changes by itself, and `tfbell check -c FILE` finds mistakes.
# There are more in conf/examples/ or /usr/share/tfbell/examples/, and the docs describe every key.

listen: ${TFBELL_LISTEN:-127.0.0.1:8080}

# For the status page, the metrics and commands such as `tfbell problems`. It takes a restart.
# admin: {listen: 127.0.0.1:9464, token: "${TFBELL_ADMIN_TOKEN}"}

# State is kept in an embedded store, under $STATE_DIRECTORY or else the XDG state folder.
# To keep it elsewhere, or to share it between replicas:
# data_dir: /var/lib/tfbell
# redis: redis://:${REDIS_PASSWORD}@redis:6379/0

sources:
  # Served at POST /hooks/tfc. The secret is the notification's token in HCP Terraform.
  tfc:
    type: tfc
    secret: ${TFC_HMAC_TOKEN}

destinations:
  # For Slack, use the second line in place of the first.
  team: {type: stdout}
  # team: {type: slack, url: "${SLACK_WEBHOOK_URL}"}

  # oncall: {type: pagerduty, routing_key: "${PAGERDUTY_ROUTING_KEY}"}
  # audit:
  #   type: email
  #   url: smtp://mail.example.com:587
  #   username: tfbell
  #   password: ${SMTP_PASSWORD}
  #   from: tfbell@example.com
  #   to: audit@example.com

# Every rule that matches applies, and a destination gets an event once. Whoever was told of a
# problem is also told when it is over, with no rule for that.
rules:
  # - name: production failures page
  #   match: {kind: run.failed, workspace: prod-*}
  #   severity: critical
  #   to: oncall

  - name: failures, drift and waiting approvals
    match: {min_severity: warning}
    to: team
