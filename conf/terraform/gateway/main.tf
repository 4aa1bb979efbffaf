# Installs the chart behind an Ingress. Its Secret must be there already, which keeps the
# destinations' credentials out of Terraform's state.

terraform {
  required_version = ">= 1.3"
  required_providers {
    helm = {
      source  = "hashicorp/helm"
      version = ">= 2.12"
    }
  }
}

variable "image_repository" {
  description = "Where you pushed the image, without its tag."
  type        = string
}

variable "host" {
  description = "The name under which HCP Terraform reaches the Ingress."
  type        = string
}

variable "rule_file" {
  description = "The text of the rule file. Read it with file(), which leaves its variables alone."
  type        = string
}

variable "includes" {
  description = "The text of each file that a team includes, by its path in the rule file."
  type        = map(string)
  default     = {}
}

variable "name" {
  description = "The name of the release."
  type        = string
  default     = "tfbell"
}

variable "namespace" {
  description = "An existing namespace, which holds the Secret."
  type        = string
  default     = "tfbell"
}

variable "values" {
  description = "Further values for the chart, such as { ingress = { tlsSecret = \"tfbell-tls\" } }."
  type        = any
  default     = {}
}

variable "wait" {
  description = "Whether to wait until it is ready. A notification cannot be saved before that."
  type        = bool
  default     = true
}

locals {
  chart = "${path.module}/../../helm/tfbell"
  # The provider does not look into a local chart, and would answer a changed one with "No changes".
  digest = sha1(join("", [for file in sort(fileset(local.chart, "**")) : filesha1("${local.chart}/${file}")]))
}

resource "helm_release" "tfbell" {
  name        = var.name
  namespace   = var.namespace
  chart       = local.chart
  version     = "0.2.0"
  description = "Chart ${local.digest}"
  wait        = var.wait

  values = [
    yamlencode(var.values),
    yamlencode({
      image    = { repository = var.image_repository }
      ingress  = { enabled = true, host = var.host }
      ruleFile = var.rule_file
      includes = var.includes
    }),
  ]
}

output "hooks_url" {
  description = "Add a slash and the name of a source. What uses this waits for the release."
  value       = "https://${var.host}/hooks"
  depends_on  = [helm_release.tfbell]
}
