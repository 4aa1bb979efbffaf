apiVersion: v2
name: tfbell
description: Routes Terraform notifications to Slack, email and PagerDuty
type: application
version: 0.2.0
appVersion: 0.2.0
# For the preStop sleep, as the image has no shell.
kubeVersion: ">=1.30.0-0"
