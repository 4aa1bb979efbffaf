"""What conf/ holds for Kubernetes and Terraform, with real Helm, Terraform and an API server."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness import BINARY, PATIENCE, ROOT, SECRET, environment, fetch, tfc
from harness.kubernetes import TOOLS, ApiServer, tool
from harness.terraform import real_tools, write_files
from harness.tfc_api import TOKEN

pytestmark = pytest.mark.external

CHART = ROOT / "conf/helm/tfbell"
MANIFESTS = ROOT / "conf/kubernetes"
MODULES = ROOT / "conf/terraform"
EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
OFFLINE = {"CHECKPOINT_DISABLE": 1, "TF_CLI_CONFIG_FILE": os.devnull}
SECRETS = {"TFC_HMAC_TOKEN": SECRET, "TFBELL_ADMIN_TOKEN": "admin-token-of-the-tests"}

RULES = """\
# Neither Helm nor Terraform may touch {{this}}, ${THAT} or %{these}.
sources:
  tfc: {type: tfc, secret: "${TFC_HMAC_TOKEN}"}
destinations:
  team: {type: slack, url: "${SLACK_WEBHOOK_URL}"}
rules:
  - match: {kind: run.failed, workspace: ['/^prod-\\w+$/', no, 1.10]}
    title: "{{workspace}} está roto"
    to: team
"""
WITH_REDIS = RULES + "redis: ${REDIS_URL}\n"
RELAY = WITH_REDIS.replace(
    'secret: "${TFC_HMAC_TOKEN}"',
    'api: {url: "${TFC_URL}", token: "${TFC_TOKEN}", organizations: [acme], poll: 1m}',
) + "listen: off\n"

MODES = {
    "defaults": {},
    "replicas": {
        "ruleFile": WITH_REDIS,
        "replicas": 3,
        "image": {"repository": "registry.example.com/tfbell", "pullSecrets": ["registry"]},
        "secrets": {"env": ["tfbell", "redis"], "files": ["pager.duty", "authorities"]},
        "adminToken": ["${TFBELL_ADMIN_TOKEN}", "${NEXT_TOKEN:-next-admin-token-of-the-tests}"],
        "env": {"NO_PROXY": "localhost"},
        "persistence": {"size": "5Gi", "storageClass": "fast"},
        "service": {"type": "LoadBalancer", "annotations": {"example.com/internal": "true"}},
        "ingress": {"enabled": True, "host": "tfbell.example.com", "className": "public",
                    "tlsSecret": "tls", "annotations": {"example.com/issuer": "acme"}},
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": True, "labels": {"release": "prometheus"}},
        "dashboard": {"enabled": True},
        "httpRoute": {"enabled": True, "parentRefs": [{"name": "public"}],
                      "hostnames": ["tfbell.example.com"]},
        "networkPolicy": {"enabled": True, "hooksFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
                          "egress": [{"ports": [{"port": 443}]}]},
        "serviceAccount": {"create": True, "annotations": {"example.com/role": "pager"}},
        "podAnnotations": {"example.com/owner": "platform"},
        "podLabels": {"team": "platform"},
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
    },
    "relay": {
        "ruleFile": RELAY,
        "persistence": {"enabled": False},
        "podSecurityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": None},
    },
}
EXISTING = {
    "nameOverride": "bell", "fullnameOverride": "pager", "existingConfigMap": "rules",
    "persistence": {"existingClaim": "store"}, "serviceAccount": {"name": "mine"},
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "networkPolicy": {"enabled": True, "adminFrom": []}, "serviceMonitor": {"enabled": True},
}

# These stand in for the real definitions, and so check only the metadata.
DEFINITIONS = "---".join(f"""
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {kind.lower()}s.{group}
  annotations: {{api-approved.kubernetes.io: unapproved}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: {kind}, plural: {kind.lower()}s}}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties: {{spec: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
""" for kind, group in [("ServiceMonitor", "monitoring.coreos.com"),
                        ("PrometheusRule", "monitoring.coreos.com"),
                        ("HTTPRoute", "gateway.networking.k8s.io")])


@pytest.fixture
def helm(tmp_path):
    def run(*arguments, values, **options):
        return tool("helm", *arguments, CHART, "--kube-version=1.30.0", "--values=-", stdin=values,
                    cwd=tmp_path, **options)

    return run


@pytest.fixture
def render(helm):
    return lambda **values: objects_in(helm("template", "tfbell", values=values).stdout)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(ApiServer(tmp_path_factory.mktemp("cluster"))) as server:
        yield server.start()


def objects_in(text):
    return [each for each in yaml.safe_load_all(text) if each]


def all_of(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def one(objects, kind):
    [found] = all_of(objects, kind)
    return found


def pod_in(objects):
    [spec] = [each["spec"] for each in objects
              if each["kind"] in ("StatefulSet", "Deployment", "CronJob")]
    return (spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"]


def rule_file_in(objects):
    [text] = [each["data"]["tfbell.yaml"] for each in all_of(objects, "ConfigMap")
              if "tfbell.yaml" in each["data"]]
    return text


def on_loopback(rule_file):
    return re.sub(r'(listen: "?)(127\.0\.0\.1)?:\d+', r"\g<1>127.0.0.1:0", rule_file)


def assert_probes_pass(bell, rule_file, container):
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert yaml.safe_load(rule_file)["admin"]["listen"] == f":{ports['admin']}"
    for probe in ("livenessProbe", "readinessProbe"):
        request = container[probe]["httpGet"]
        assert request["port"] == "admin"
        assert fetch("GET", bell.admin_url(request["path"])).status == 200


def restricted_namespace(cluster, name):
    cluster.kubectl("create", "--filename=-", stdin={
        "apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})


def installed(cluster, namespace):
    return cluster.kubectl("get", "configmaps,statefulsets,ingresses", f"--namespace={namespace}",
                           "--selector=app.kubernetes.io/name=tfbell", "-o=json").json["items"]


# The chart


@pytest.mark.parametrize("mode", MODES)
def test_the_chart_passes_lint_and_its_rule_file_passes_check(helm, render, tfbell, mode):
    helm("lint", "--strict", values=MODES[mode])
    tfbell("check", "-c", "-", stdin=rule_file_in(render(**MODES[mode])))


@pytest.mark.parametrize("values, complaint", [
    ({"replicas": 2}, "several replicas need `redis`"),
    ({"replicas": 2, "ruleFile": RULES + "redis: null\n"}, "several replicas need `redis`"),
    ({"persistence": {"enabled": False}}, "persistence must be enabled"),
    ({"ingress": {"enabled": True}}, "ingress.host is needed"),
    ({"ingress": {"enabled": True, "host": "a.example.com"}, "ruleFile": RELAY}, "lead nowhere"),
    ({"ruleFile": RULES + "listen: 127.0.0.1:8080\n"}, "take `listen` out"),
    ({"ruleFile": RULES + "data_dir: /tmp\n"}, "take `data_dir` out"),
    ({"ruleFile": RULES + "admin: {token: x}\n"}, "take `admin` out"),
    ({"ruleFile": RULES + "...\n"}, "no key can be added"),
    ({"ruleFile": "tfbell.yaml"}, "not a YAML map"),
    ({"ruleFile": "rules: []"}, "no `destinations`"),
    ({"httpRoute": {"enabled": True}}, "parentRefs is needed"),
    ({**EXISTING, "replicas": 2}, "existingClaim is for one replica"),
    ({**EXISTING, "includes": {"a.yaml": ""}}, "add the files to that one"),
    ({"adminToken": "in-the-clear"}, "adminToken"),
    ({"replicaCount": 2}, "replicaCount"),
    ({"drainSeconds": -1}, "drainSeconds"),
])
def test_the_chart_refuses_senseless_values(helm, values, complaint):
    assert complaint in helm("template", "tfbell", values=values, expect=1).stderr


@pytest.mark.parametrize("text", [
    RULES,
    RULES.rstrip(),
    "\ufeff" + RULES.replace("\n", "\r\n"),
    "---\n" + RULES,
    json.dumps(yaml.load(RULES, yaml.BaseLoader), indent=2),
], ids=["plain", "no last newline", "BOM and CRLF", "document marker", "JSON"])
def test_the_rendered_rule_file_serves(render, gateway, slack, text):
    objects = render(ruleFile=text)
    rule_file, [container] = rule_file_in(objects), pod_in(objects)["spec"]["containers"]
    assert {"name": "hooks", "containerPort": 8080} in container["ports"]
    assert yaml.safe_load(rule_file)["listen"] == ":8080"

    bell = gateway(on_loopback(rule_file), env={**SECRETS, "SLACK_WEBHOOK_URL": slack.url})
    assert_probes_pass(bell, rule_file, container)
    bell.post(tfc.run("errored", "prod-db"))
    slack.wait_for("prod-db está roto")


def test_rendered_replicas_act_as_one(render, gateway, slack, redis):
    rule_file = on_loopback(rule_file_in(render(**MODES["replicas"])))
    env = {**SECRETS, "SLACK_WEBHOOK_URL": slack.url, "REDIS_URL": redis.url}
    first, second = gateway(rule_file, env=env), gateway(rule_file, env=env)
    failure = tfc.run("errored", "prod-db")
    assert first.post(failure).json["accepted"] == 1
    assert second.post(failure).json["duplicates"] == 1


def test_a_rendered_relay_answers_probes_and_takes_no_notifications(
        render, gateway, slack, redis, tfc_api):
    objects = render(**MODES["relay"])
    rule_file = rule_file_in(objects)
    bell = gateway(on_loopback(rule_file), env={
        **SECRETS, "SLACK_WEBHOOK_URL": slack.url, "REDIS_URL": redis.url,
        "TFC_URL": tfc_api.url, "TFC_TOKEN": TOKEN})
    assert_probes_pass(bell, rule_file, pod_in(objects)["spec"]["containers"][0])
    assert bell.address is None
    assert one(objects, "Service")["metadata"]["name"] == "tfbell-admin"


def test_a_teams_file_is_mounted_where_the_rule_file_names_it(helm, render, tfbell, tmp_path):
    rules = RULES + "teams: {web: {include: ./teams/web.yaml}}\n"
    own = "rules: [{to: team, title: '{{team}}'}]\n"
    assert "`includes` lacks" in helm("template", values={"ruleFile": rules}, expect=1).stderr
    objects = render(ruleFile=rules, includes={"teams/web.yaml": own})
    (tmp_path / "teams").mkdir()
    for item in pod_in(objects)["spec"]["volumes"][0]["configMap"]["items"]:
        (tmp_path / item["path"]).write_text(one(objects, "ConfigMap")["data"][item["key"]])
    assert "2 rules, 1 team" in tfbell("check", "-c", tmp_path / "tfbell.yaml").stdout
    assert pod_in(render(ruleFile=rules, includes={"teams/web.yaml": own + "# changed"})) == pod_in(
        objects)


def test_only_a_change_that_needs_a_restart_replaces_the_pods(render):
    before = render(ruleFile=RULES)
    assert rule_file_in(before).startswith(RULES)
    assert pod_in(render(ruleFile=RULES.replace("run.failed", "run.*"))) == pod_in(before)
    assert pod_in(render(ruleFile=WITH_REDIS)) != pod_in(before)
    assert "subPath" not in json.dumps(pod_in(before))

    commented, uncommented = (pod_in(render(includes={"web.yaml": start + 'url: "${WEB_URL}"'}))
                              for start in ("# ", ""))
    assert commented != uncommented


def test_the_chart_uses_what_exists_under_the_names_that_it_is_given(render):
    objects = render(**EXISTING)
    assert {each["metadata"]["name"] for each in objects} == {"pager", "pager-admin"}
    assert not all_of(objects, "ConfigMap") + all_of(objects, "ServiceAccount")
    assert "volumeClaimTemplates" not in one(objects, "StatefulSet")["spec"]
    pod = pod_in(objects)["spec"]
    assert pod["serviceAccountName"] == "mine"
    assert pod["volumes"] == [{"name": "rules", "configMap": {"name": "rules"}},
                              *EXISTING["extraVolumes"],
                              {"name": "data", "persistentVolumeClaim": {"claimName": "store"}}]
    assert EXISTING["extraVolumeMounts"][0] in pod["containers"][0]["volumeMounts"]
    assert one(objects, "NetworkPolicy")["spec"]["ingress"] == [{"ports": [{"port": "hooks"}]}]
    job = one(objects, "ServiceMonitor")["spec"]["jobLabel"]
    assert {each["metadata"]["labels"][job] for each in all_of(objects, "Service")} == {"tfbell"}


def test_the_chart_needs_no_value_that_0_1_0_lacked(render):
    """`helm upgrade --reuse-values` takes the old chart's defaults. A null removes today's."""
    added = ["dashboard", "existingConfigMap", "extraVolumeMounts", "extraVolumes",
             "fullnameOverride", "httpRoute", "includes", "nameOverride", "networkPolicy",
             "prometheusRule", "serviceAccount"]
    assert render(**dict.fromkeys(added), persistence={"existingClaim": None}) == render()


def test_the_alerts_arrive_whole_and_the_dashboard_asks_for_real_metrics(render, tmp_path):
    objects = render(**MODES["replicas"])
    assert one(objects, "PrometheusRule")["spec"] == yaml.safe_load(
        (ROOT / "conf/prometheus/alerts.yaml").read_text())

    [dashboard] = [json.loads(each["data"]["tfbell.json"]) for each in all_of(objects, "ConfigMap")
                   if "grafana_dashboard" in each["metadata"]["labels"]]
    queries = [target["expr"].replace("$__rate_interval", "5m")
               for panel in dashboard["panels"] for target in panel["targets"]]
    (tmp_path / "queries").write_text(json.dumps({"groups": [{"name": "all", "rules": [
        {"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "queries"], check=True)
    names = set(re.findall(r"tfbell_(\w+?)(?:_bucket)?\{", " ".join(queries)))
    manual = (ROOT / "docs/monitoring.md").read_text()  # which test_docs.py holds to the program
    assert len(names) > 10 and [name for name in names if f"`{name}`" not in manual] == []


def test_only_a_replica_that_has_company_is_evicted_and_it_has_time_to_drain(render):
    alone, several = render(), render(**MODES["replicas"], drainSeconds=40)
    assert pod_in(alone)["metadata"]["annotations"][EVICTABLE] == "false"
    assert not all_of(alone, "PodDisruptionBudget")
    assert pod_in(render(safeToEvict=True))["metadata"]["annotations"][EVICTABLE] == "true"

    pod, budget = pod_in(several), one(several, "PodDisruptionBudget")["spec"]
    assert pod["metadata"]["annotations"][EVICTABLE] == "true"
    assert budget["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert pod["spec"]["containers"][0]["lifecycle"]["preStop"] == {"sleep": {"seconds": 40}}
    assert pod["spec"]["terminationGracePeriodSeconds"] > 40 + 10
    assert one(several, "StatefulSet")["spec"]["volumeClaimTemplates"]


def test_the_admin_port_is_scraped_and_never_exposed(render):
    objects = render(**MODES["replicas"])
    services = {each["metadata"]["name"]: each for each in all_of(objects, "Service")}
    [path] = one(objects, "Ingress")["spec"]["rules"][0]["http"]["paths"]
    public = services.pop(path["backend"]["service"]["name"])
    assert [port["targetPort"] for port in public["spec"]["ports"]] == ["hooks"]

    [route] = one(objects, "HTTPRoute")["spec"]["rules"]
    assert route["backendRefs"] == [{"name": public["metadata"]["name"], "port": 80}]

    [admin] = services.values()
    monitor = one(objects, "ServiceMonitor")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    assert admin["spec"]["clusterIP"] == "None"
    assert wanted <= admin["metadata"]["labels"].items()
    assert not wanted <= public["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == admin["spec"]["ports"][0]["name"]


# The manifests


def test_the_sidecar_pages_when_its_agent_crashes(gateway, tfbell, slack, pagerduty):
    objects = objects_in((MANIFESTS / "agent.yaml").read_text())
    rule_file, [sidecar] = rule_file_in(objects), pod_in(objects)["spec"]["initContainers"]
    assert sidecar["restartPolicy"] == "Always"
    tfbell("check", "-c", "-", stdin=rule_file)

    rules = yaml.safe_load(on_loopback(rule_file))
    rules["destinations"]["oncall"]["url"] = pagerduty.url
    bell = gateway(rules, env={**SECRETS, "TFBELL_SECRET": SECRET, "SLACK_WEBHOOK_URL": slack.url,
                               "PAGERDUTY_ROUTING_KEY": pagerduty.routing_key})
    assert_probes_pass(bell, rule_file, sidecar)

    address = re.escape(yaml.safe_load(rule_file)["listen"])
    [path] = {re.search(rf"TFBELL_URL=http://{address}(\S+)", file.read_text())[1]
              for file in (ROOT / "conf/docker/Dockerfile", ROOT / "conf/docker/tfbell.env")}
    tfbell("agent", "--", "sh", "-c", "exit 3", expect=3, env={
        "TFBELL_URL": bell.url(path), "TFBELL_SECRET": SECRET, "TFC_AGENT_NAME": "runner-1"})
    pagerduty.wait_for("runner-1")
    slack.wait_for("runner-1")


def test_the_cron_job_succeeds_on_drift_says_it_once_and_tells_of_a_failed_clone(
        tfbell, slack, tmp_path):
    objects = objects_in((MANIFESTS / "drift.yaml").read_text())
    [container] = pod_in(objects)["spec"]["containers"]
    tfbell("check", "-c", "-", stdin=rule_file_in(objects))
    (tmp_path / "tfbell.yaml").write_text(
        rule_file_in(objects).replace("/var/lib/tfbell", str(tmp_path / "data")))

    env = {each["name"]: each["value"] for each in container["env"]}
    repository = tmp_path / "infra"
    (repository / env["FOLDER"]).mkdir(parents=True)
    (repository / env["FOLDER"] / "main.tf").write_text('resource "terraform_data" "web" {}\n')
    subprocess.run("git init -q && git add . && "
                   "git -c user.name=test -c user.email=test@example.com commit -qm first",
                   shell=True, check=True, cwd=repository, env=environment(tmp_path))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tfbell").symlink_to(BINARY)
    (tmp_path / "bin/terraform").symlink_to(TOOLS / "bin/tofu")

    def job(name, source):
        (tmp_path / name).mkdir()
        return subprocess.run(
            [word.replace("/etc/tfbell", str(tmp_path)) for word in container["command"]],
            cwd=tmp_path / name, timeout=2 * PATIENCE, env=environment(tmp_path / name, {
                **env, "REPOSITORY": source.as_uri(), "SLACK_WEBHOOK_URL": slack.url,
                "PATH": f"{tmp_path}/bin:/usr/bin:/bin"})).returncode

    assert [job("monday", repository), job("tuesday", repository)] == [0, 0]
    slack.wait_for("terraform_data.web")
    assert len(slack.messages) == 1
    assert job("wednesday", tmp_path / "gone") == 1
    slack.wait_for("No such file or directory")


def test_an_api_server_accepts_everything_at_the_restricted_level(cluster, helm):
    cluster.kubectl("create", "--filename=-", stdin=DEFINITIONS)
    cluster.kubectl("wait", "--for=condition=Established", "--filename=-", stdin=DEFINITIONS)
    texts = {path.stem: path.read_text() for path in MANIFESTS.glob("*.yaml")}
    assert len(texts) >= 2
    for mode, values in {**MODES, "existing": EXISTING}.items():
        # The longest name that Helm allows.
        texts[mode] = helm("template", "x" * 53, f"--namespace={mode}", values=values).stdout

    def create(name, text, **options):
        return cluster.kubectl("create", f"--namespace={name}", "--validate=strict",
                               "--warnings-as-errors", "--filename=-", stdin=text, **options)

    for name, text in texts.items():
        restricted_namespace(cluster, name)
        create(name, text)

        # The level is enforced on pods alone, so do what the controller would.
        objects = objects_in(text)
        pod = {"apiVersion": "v1", "kind": "Pod", **pod_in(objects)}
        pod["metadata"]["name"] = "first"
        for owner in all_of(objects, "StatefulSet"):
            for claim in owner["spec"].get("volumeClaimTemplates", []):
                pod["spec"]["volumes"].append({"name": claim["metadata"]["name"],
                                               "persistentVolumeClaim": {"claimName": "first"}})
        create(name, pod)

    pod["metadata"]["name"] = "second"
    del pod["spec"]["securityContext"]
    assert "violates PodSecurity" in create(name, pod, expect=1).stderr
    pod["spec"]["misspelt"] = True
    assert "unknown field" in create(name, pod, expect=1).stderr


def test_helm_upgrade_replaces_the_pods_for_a_new_variable_and_not_for_a_new_rule(
        cluster, tmp_path):
    restricted_namespace(cluster, "upgrade")
    another = RULES.replace("rules:", '  web: {type: slack, url: "${WEB_URL}"}\nrules:')
    generations = []
    for rules in (RULES, RULES.replace("run.failed", "run.*"), another):
        tool("helm", "upgrade", "--install", "tfbell", CHART, "--namespace=upgrade", "--values=-",
             f"--kubeconfig={cluster.kubeconfig}", stdin={"ruleFile": rules}, cwd=tmp_path)
        objects = installed(cluster, "upgrade")
        assert rule_file_in(objects).startswith(rules)
        generations.append(one(objects, "StatefulSet")["metadata"]["generation"])
    assert generations == [1, 1, 2]


# Terraform


def test_the_modules_are_formatted(tmp_path):
    tool("tofu", "fmt", "-check", "-diff", "-recursive", MODULES, cwd=tmp_path)


def test_terraform_installs_the_chart_and_sees_changes_to_the_rules_and_the_chart(
        cluster, tmp_path):
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    restricted_namespace(cluster, "tfbell")
    (tmp_path / "main.tf").write_text(f"""
        provider "helm" {{
          kubernetes = {{ config_path = "{cluster.kubeconfig}" }}
        }}
        module "tfbell" {{
          source           = "./conf/terraform/gateway"
          image_repository = "registry.example.com/tfbell"
          host             = "tfbell.example.com"
          rule_file        = file("tfbell.yaml")
          includes         = {{ "teams/web.yaml" = "rules: []" }}
          values           = {{ ingress = {{ tlsSecret = "tls" }} }}
          wait             = false
        }}
        output "url" {{ value = module.tfbell.hooks_url }}
    """)
    tool("terraform", "init", f"-plugin-dir={TOOLS}/plugins", cwd=tmp_path, env=OFFLINE)

    def apply():
        return tool("terraform", "apply", "-auto-approve", "-no-color", cwd=tmp_path, env=OFFLINE)

    for rules in (RULES, RULES.replace("run.failed", "run.*")):
        (tmp_path / "tfbell.yaml").write_text(rules)
        assert 'url = "https://tfbell.example.com/hooks"' in apply().stdout
        objects = installed(cluster, "tfbell")
        assert rule_file_in(objects).startswith(rules)
        assert "rules: []" in one(objects, "ConfigMap")["data"].values()
        assert one(objects, "StatefulSet")["metadata"]["generation"] == 1
    assert one(objects, "Ingress")["spec"]["tls"] == [
        {"hosts": ["tfbell.example.com"], "secretName": "tls"}]

    template = tmp_path / "conf/helm/tfbell/templates/statefulset.yaml"
    template.write_text(template.read_text().replace("Threshold: 120", "Threshold: 121"))
    apply()
    assert one(installed(cluster, "tfbell"), "StatefulSet")["metadata"]["generation"] == 2


def test_drift_names_each_object_of_a_release_that_was_edited(cluster, tfbell, tmp_path):
    maps = {name: {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
                   "data": {"k": "v"}} for name in ("first", "second", "third")}
    write_files(tmp_path / "site", {
        "chart/Chart.yaml": {"apiVersion": "v2", "name": "cart", "version": "1.0.0"},
        **{f"chart/templates/{name}.yaml": each for name, each in maps.items()},
        "main.tf": f"""
            variable "manifest" {{ default = true }}
            provider "helm" {{
              kubernetes  = {{ config_path = "{cluster.kubeconfig}" }}
              experiments = {{ manifest = var.manifest }}
            }}
            resource "helm_release" "cart" {{
              name  = "cart"
              chart = "./chart"
            }}"""})
    env = real_tools(tmp_path)
    for step in ["init"], ["apply", "-auto-approve", "-var=manifest=false"]:
        tool("terraform", *step, cwd=tmp_path / "site", env=env)
    assert "experiment" in tfbell("drift", "site", env={**env, "TF_VAR_manifest": "false"}).stdout
    tool("terraform", "apply", "-auto-approve", cwd=tmp_path / "site", env=env)
    assert tfbell("drift", "site", env=env).stdout == "No drift in site\n"

    for name, listed in ("first", ["first"]), ("second", ["first", "second"]):
        cluster.kubectl("patch", "configmap", name, "--patch", '{"data": {"k": "edited"}}')
        report = tfbell("drift", "site", env=env, expect=2).stdout
        assert re.findall(r"resources\[[^]]*/(\w+)\]", report) == listed


def test_each_workspace_is_subscribed_to_the_documented_triggers(tmp_path):
    """With no tfe provider to be had, a built-in resource takes the arguments in its place."""
    text = (MODULES / "notifications/main.tf").read_text()
    text = re.sub(r"(?ms)^  required_providers \{.*?^  \}\n", "", text)
    text = re.sub(r'(?s)"tfe_notification_configuration"(.*?for_each[^\n]*)(.*)',
                  r'"terraform_data"\1\ninput = {\2}\n', text)
    (tmp_path / "main.tf").write_text(text)
    (tmp_path / "terraform.tfvars.json").write_text(json.dumps({
        "workspace_ids": {"db": "ws-1", "web": "ws-2"},
        "url": "https://tfbell.example.com/hooks/tfc", "token": SECRET}))
    assert SECRET not in tool("tofu", "plan", "-out=plan", cwd=tmp_path).output

    changes = tool("tofu", "show", "-json", "plan", cwd=tmp_path).json["resource_changes"]
    planned = [each["change"]["after"]["input"] for each in changes]
    listed = re.search(r"(?s)triggers = \[(.*?)\]", (ROOT / "docs/connecting.md").read_text())[1]
    assert [each["workspace_id"] for each in planned] == ["ws-1", "ws-2"]
    assert planned[0]["triggers"] == re.findall(r'"(.*?)"', listed)
    assert planned[0]["enabled"] and planned[0]["token"] == SECRET
