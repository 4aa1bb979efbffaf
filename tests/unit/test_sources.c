/* Requests to events, for every type of source. Fixtures write ' for ". */
#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/source.h"
#include "tfbell/gateway/tfc_event.h"
#include "unit.h"

#define NOW (INT64_C(1700000000) * SECOND)

static struct arena *arena;
static struct error error;
static struct http_request request;

static int set_up(void **state)
{
    arena = arena_new();
    request = (struct http_request){.arena = arena};
    return 0;
}

static int tear_down(void **state)
{
    arena_free(arena);
    return 0;
}

static struct source source_of(const char *type)
{
    size_t i = 0;
    while (!text_equal(source_types[i]->name, type))
        i++;
    return (struct source){.name = "here",
                           .type = source_types[i],
                           .settings = arena_alloc(arena, source_types[i]->settings_size)};
}

static void set_body(const char *text)
{
    char *body = arena_strdup(arena, text);
    for (char *at = body; (at = strchr(at, '\''));)
        *at = '"';
    request.body = body;
    request.body_length = strlen(body);
    error = (struct error){0};
}

static struct tf_events parse(const char *type, const char *body, enum source_result expected)
{
    struct source source = source_of(type);
    struct tf_events events = {0};
    set_body(body);
    if (source.type->parse(&source, &request, NOW, &events, &error) != expected)
        fail_msg("%s\ngave another result: %s", body, error.text);
    return events;
}

static struct tf_event one(const char *type, const char *body)
{
    struct tf_events events = parse(type, body, SOURCE_ACCEPTED);
    assert_int_equal(events.count, 1);
    return events.items[0];
}

static const char *refusal(const char *type, const char *body)
{
    parse(type, body, SOURCE_REFUSED);
    return error.text;
}

static void set_header(const char *name, const char *value)
{
    pairs_set(arena, &request.headers, name, value);
}

/* The source has an old secret and that one. */
static bool is_authentic(const char *type, const char *secret, int64_t now)
{
    struct source source = source_of(type);
    strings_add(arena, &source.secrets, "the old one");
    strings_add(arena, &source.secrets, secret);
    return source.type->authenticate(&source, &request, now, &error);
}

static const char *run(const char *entries)
{
    return arena_printf(
        arena,
        "{'payload_version':1,'notification_configuration_id':'nc-1','run_id':'run-1',"
        "'run_url':'https://tfe.test/app/acme/db/runs/run-1','run_message':'Grow\\nthe pool',"
        "'run_created_by':'Kim Lee','workspace_name':'db','organization_name':'acme',"
        "'project_name':'data','notifications':[%s]}",
        entries);
}

static struct tf_event run_event(const char *trigger, const char *status)
{
    return one("tfc",
               run(arena_printf(arena, "{'trigger':'%s','run_status':'%s'}", trigger, status)));
}

static struct tf_event flat(const char *trigger, const char *details)
{
    return one("tfc",
               arena_printf(arena,
                            "{'trigger':'%s','message':'News','details':{'workspace_name':'db 1',"
                            "'organization_name':'acme',%s}}",
                            trigger, details));
}

static struct tf_event assessment(const char *trigger, const char *result)
{
    return flat(
        trigger,
        arena_printf(arena,
                     "'prior_assessment_result':null,'new_assessment_result':{'id':'asmtres-1',"
                     "'url':'https://tfe.test:8443/api/v2/assessment-results/asmtres-1',%s}",
                     result));
}

static void tfc_checks_the_signature_against_every_secret(void **state)
{
    set_body("what do ya want for nothing?");
    assert_false(is_authentic("tfc", "Jefe", NOW));
    assert_contains(error.text, "missing");
    set_header("x-tfe-notification-signature", "");
    assert_false(is_authentic("tfc", "Jefe", NOW));
    assert_contains(error.text, "empty");

    /* RFC 4231, test case 2. */
    set_header("x-tfe-notification-signature",
               "164B7A7BFCF819E2E395FBE73B56E0A387BD64222E831FD610270CD7EA250554"
               "9758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737");
    assert_true(is_authentic("tfc", "Jefe", NOW));
    assert_false(is_authentic("tfc", "jefe", NOW));
    assert_contains(error.text, "wrong");
    request.body_length--;
    assert_false(is_authentic("tfc", "Jefe", NOW));
}

static void a_run_gives_its_fields(void **state)
{
    struct tf_event event =
        one("tfc", run("{'trigger':'run:errored','run_status':'errored','message':'Run Errored',"
                       "'run_updated_at':'2023-11-14T22:13:00.000Z','run_updated_by':null}"));
    assert_int_equal(event.kind, KIND_RUN_FAILED);
    assert_int_equal(event.severity, SEVERITY_ERROR);
    assert_int_equal(event.time, NOW - 20 * SECOND);
    assert_string_equal(event.source, "here");
    assert_string_equal(event.project, "data");
    assert_string_equal(event.actor, "Kim Lee");
    assert_string_equal(event.message, "Grow\nthe pool");
    assert_string_equal(event.url, "https://tfe.test/app/acme/db/runs/run-1");
    assert_false(event.anonymous);
}

static void the_status_decides_before_the_trigger(void **state)
{
    static const struct {
        const char *trigger, *status, *kind;
    } cases[] = {
        {"run:created", "pending", "run.created"},
        {"run:planning", "planning", "run.planning"},
        {"run:applying", "applying", "run.applying"},
        {"run:needs_attention", "planned", "run.needs_attention"},
        {"run:pending_apply_approval", "planned", "run.needs_attention"},
        {"run:cost_estimated", "cost_estimated", "run.needs_attention"},
        {"run:policy_override_required", "policy_override", "run.needs_attention"},
        {"run:policies_checked", "policy_checked", "run.needs_attention"},
        {"run:completed", "applied", "run.applied"},
        {"run:completed", "pending", "run.applied"},
        {"run:completed", "planned_and_finished", "run.no_changes"},
        {"run:completed", "planned_and_saved", "run.plan_saved"},
        {"run:errored", "canceled", "run.canceled"},
        {"run:errored", " Canceled ", "run.canceled"},
        {"run:errored", "force_canceled", "run.canceled"},
        {"run:errored", "discarded", "run.discarded"},
        {"run:errored", "policy_soft_failed", "run.policy_failed"},
        {"run:errored", "exploded", "run.failed"},
        {"run:run_errored", "", "run.failed"},
        {"run:errored','trigger_type':'run:run_canceled", "", "run.canceled"},
        {"run:policy_soft_failed','trigger_type':'run:errored", "", "run.policy_failed"},
        {"run:paused", "planning", "other"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(kind_names[run_event(cases[i].trigger, cases[i].status).kind],
                            cases[i].kind);
}

static void one_happening_has_one_id(void **state)
{
    const char *failed = run_event("run:errored", "errored").id;
    assert_string_equal(failed, run_event("run:run_errored", "errored").id);
    assert_string_not_equal(failed, run_event("run:errored", "canceled").id);
    assert_string_not_equal(run_event("run:needs_attention", "policy_override").id,
                            run_event("run:needs_attention", "policy_checked").id);
    assert_string_not_equal(run_event("run:paused", "planned").id,
                            run_event("run:resumed", "planned").id);

    struct tf_event polled = tf_event_of(tfc_run_kind("errored", NULL, NULL));
    polled.run_id = "run-1";
    tf_event_admit(arena, &polled, "here", tfc_run_identity(arena, &polled), NOW);
    assert_string_equal(polled.id, failed);
}

static void a_batch_gives_an_event_for_each_entry_but_a_verification(void **state)
{
    struct tf_events events =
        parse("tfc",
              run("{'trigger':'run:planning'},{'trigger':'verification'},"
                  "{'trigger':'run:errored','run_status':'canceled','run_updated_by':'sam'}"),
              SOURCE_ACCEPTED);
    assert_int_equal(events.count, 2);
    assert_string_equal(events.items[0].actor, "Kim Lee");
    assert_string_equal(events.items[1].actor, "sam");
    assert_contains(refusal("tfc", run("")), "must be a list of 1 to");
    assert_contains(refusal("tfc", run("7")), "needs a \"trigger\"");
}

static void otf_spells_the_same_run_differently(void **state)
{
    struct tf_event event = one(
        "tfc", "{'RunID':'run-1','RunURL':'http://otf.test/r','RunMessage':'','WorkspaceName':'db',"
               "'Notifications':[{'Trigger':'run:completed','RunStatus':'discarded'}]}");
    assert_string_equal(event.id, run_event("run:errored", "discarded").id);
    assert_string_equal(event.workspace, "db");
    assert_string_equal(event.url, "http://otf.test/r");
    assert_null(event.message);
}

static void drift_links_to_its_workspace(void **state)
{
    struct tf_event event = assessment("assessment:drifted", "'resources_drifted':4");
    assert_int_equal(event.kind, KIND_DRIFT_DETECTED);
    assert_int_equal(event.counts[COUNT_DRIFTED], 4);
    assert_int_equal(
        assessment("assessment:drifted", "'resources_drifted':'5'").counts[COUNT_DRIFTED], 5);
    assert_string_equal(event.url, "https://tfe.test:8443/app/acme/workspaces/db%201");
    assert_string_not_equal(event.id, assessment("assessment:check_failure", "'a':1").id);
    assert_int_equal(assessment("assessment:failed", "'resources_drifted':0").counts[COUNT_DRIFTED],
                     COUNT_UNKNOWN);
}

static int64_t checks_failed(const char *trigger, const char *all_succeeded, int failed)
{
    const char *result =
        arena_printf(arena, "'all_checks_succeeded':%s,'checks_failed':%d", all_succeeded, failed);
    return assessment(trigger, result).counts[COUNT_CHECKS_FAILED];
}

static void no_failed_check_is_claimed_only_when_all_succeeded(void **state)
{
    assert_int_equal(checks_failed("assessment:drifted", "true", 0), 0);
    assert_int_equal(checks_failed("assessment:drifted", "false", 0), COUNT_UNKNOWN);
    assert_int_equal(checks_failed("assessment:drifted", "null", 0), COUNT_UNKNOWN);
    assert_int_equal(checks_failed("assessment:check_failure", "true", 0), COUNT_UNKNOWN);
    assert_int_equal(checks_failed("assessment:check_failure", "false", 2), 2);
}

static void auto_destroy_is_an_error_if_it_failed_or_never_started(void **state)
{
    struct tf_event done =
        flat("workspace:auto_destroy_results", "'run_external_id':'run-9','run_status':'applied'");
    assert_int_equal(done.kind, KIND_WORKSPACE_DESTROY_RESULT);
    assert_int_equal(done.severity, SEVERITY_INFO);
    assert_string_equal(done.run_id, "run-9");
    assert_int_equal(flat("workspace:auto_destroy_run_results", "'run_status':'errored'").severity,
                     SEVERITY_ERROR);
    struct tf_event unborn =
        flat("workspace:auto_destroy_results", "'run_create_error_message':'locked'");
    assert_int_equal(unborn.severity, SEVERITY_ERROR);
    assert_string_equal(unborn.message, "locked");

    struct tf_event reminder =
        flat("workspace:auto_destroy_reminder", "'auto_destroy_at':'2023-11-15T10:00:00Z'");
    assert_true(reminder.anonymous);
    assert_contains(reminder.title, "2023-11-15T10:00:00Z");
}

static void a_change_request_needs_no_trigger(void **state)
{
    struct tf_event event =
        one("tfc", "{'change_request_url':'https://tfe.test/c/1','workspace_name':'db',"
                   "'change_request_subject':'Pin it','change_request_created_by':'sam'}");
    assert_int_equal(event.kind, KIND_CHANGE_REQUEST_CREATED);
    assert_string_equal(event.title, "Change requested in db: Pin it");
    assert_string_equal(event.actor, "sam");
}

static void a_deletion_is_read_in_any_shape(void **state)
{
    const char *bodies[] = {
        "{'trigger':'workspace:deleted','details':{'workspace_name':'db','organization_name':'acme'"
        "}}",
        "{'trigger':'workspace:deleted','workspace_name':'db','organization_name':'acme'}",
        "{'trigger':'workspace:deleted','details':{'workspace':{'name':'db'},'organization':'acme'}"
        "}",
        run("{'trigger':'workspace:deleted','run_status':'applied'}"),
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct tf_event event = one("tfc", bodies[i]);
        assert_int_equal(event.kind, KIND_WORKSPACE_DELETED);
        assert_string_equal(tf_event_place(arena, &event), "acme/db");
    }
}

static void a_body_without_identity_is_known_by_its_content(void **state)
{
    struct tf_event event =
        one("tfc", "{'notification_configuration_id':'nc-1','trigger':'stack:a'}");
    assert_int_equal(event.kind, KIND_OTHER);
    assert_true(event.anonymous);
    assert_string_equal(
        event.id, one("tfc", "{'notification_configuration_id':'nc-2', 'trigger':'stack:a'}").id);
    assert_string_not_equal(event.id, one("tfc", "{'trigger':'stack:b'}").id);
}

static void a_foreign_body_is_named_but_not_quoted(void **state)
{
    static const char *const cases[][2] = {
        {"{'task_result_callback_url':'x','access_token':'hush'}", "run task"},
        {"{'event_name':'run:errored','run':{},'variables':{'a':'hush'}}", "Scalr"},
        {"{'jobId':1,'workspace':'hush'}", "Terrakube"},
        {"{'format_version':'1.2','variables':'hush'}", "plan"},
        {"{'data':[{'id':'hush'}]}", "API"},
        {"{'access_token':hush}", "not JSON"},
        {"\x1f\x8bhush", "gzip"},
        {"", "empty"},
    };
    for (size_t type = 0; source_types[type]; type++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            assert_contains(refusal(source_types[type]->name, cases[i][0]), cases[i][1]);
            assert_lacks(error.text, "hush");
        }
    }
    assert_contains(refusal("tfc", "[{'involvedObject':{}}]"), "type kubernetes");
    assert_contains(refusal("agent", "{'type':'Warning','involvedObject':{}}"), "type kubernetes");
    assert_contains(refusal("tfc", "{'message':{},'subscription':'s'}"), "type infra_manager");
    assert_contains(refusal("tfc", "{'type':'run.failed','data':{}}"), "type agent");
    assert_contains(refusal("kubernetes", run("{}")), "type tfc");
    assert_contains(refusal("tfc", "{'@level':'info','type':'version'}\n{}"), "plan -json");
}

static void agent_takes_a_fresh_signature_or_a_bearer(void **state)
{
    const char *secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    set_body("{'a':1}");
    set_header("webhook-id", "evt_1");
    set_header("webhook-timestamp", "1700000000");
    set_header("webhook-signature", "v1,b3RoZXI= v1,hUVxIYXs8Zy9GDiZD1uQbBwXoZGMAB6RVLdZZ3ffmek=");
    assert_true(is_authentic("agent", secret, NOW + 5 * MINUTE));
    assert_false(is_authentic("agent", "another", NOW));
    assert_false(is_authentic("agent", secret, NOW + 6 * MINUTE));
    assert_contains(error.text, "old");
    assert_false(is_authentic("agent", secret, NOW - 6 * MINUTE));
    assert_contains(error.text, "future");
    request.body = "{\"a\":1}\0more";
    request.body_length += 5;
    assert_false(is_authentic("agent", secret, NOW));

    request.headers = (struct pairs){0};
    assert_false(is_authentic("agent", "open sesame", NOW));
    set_header("authorization", "bearer  open sesame");
    assert_true(is_authentic("agent", "open sesame", NOW));
    assert_false(is_authentic("agent", "open", NOW));
}

static void agent_needs_only_a_type(void **state)
{
    struct tf_event bare = one("agent", "{'type':'run.failed'}");
    assert_int_equal(bare.severity, SEVERITY_ERROR);
    assert_true(bare.anonymous);
    struct tf_event unknown =
        one("agent", "{'type':'backup.late','data':{'kind':'backup.late','severity':'critical'}}");
    assert_int_equal(unknown.kind, KIND_OTHER);
    assert_int_equal(unknown.severity, SEVERITY_CRITICAL);
    assert_string_equal(unknown.trigger, "backup.late");
    assert_contains(refusal("agent", "{}"), "\"type\"");
    assert_contains(refusal("agent", "{'type':'other','data':[]}"), "must be an object");
    assert_contains(refusal("agent", "{'type':'other','data':{'severity':'bad'}}"), "severity");
}

static void agent_computes_what_is_not_the_senders_to_say(void **state)
{
    struct tf_event event = one(
        "agent", "{'type':'run.applied','data':{'kind':'run.failed','source':'tfc','problem':'p',"
                 "'resolves':['q'],'workspace':'db'}}");
    assert_int_equal(event.kind, KIND_RUN_APPLIED);
    assert_string_equal(event.source, "here");
    assert_string_equal(event.workspace, "db");
    assert_null(event.problem);
    assert_int_equal(event.resolves.count, 0);
}

static void agent_prefers_the_events_id_to_the_deliverys(void **state)
{
    set_header("webhook-id", "first");
    struct tf_event named = one("agent", "{'type':'other','data':{'id':'x'}}");
    struct tf_event unnamed = one("agent", "{'type':'other'}");
    assert_false(unnamed.anonymous);
    set_header("webhook-id", "second");
    assert_string_not_equal(unnamed.id, one("agent", "{'type':'other'}").id);

    struct tf_events digest = parse("agent",
                                    "{'type':'digest','data':{'events':[{'kind':'other','id':'x'},"
                                    "{'kind':'run.failed'},{'kind':'run.failed'}]}}",
                                    SOURCE_ACCEPTED);
    assert_int_equal(digest.count, 3);
    assert_string_equal(digest.items[0].id, named.id);
    assert_string_not_equal(digest.items[1].id, digest.items[2].id);
}

#define POD_EVENT(more)                                                      \
    "{'metadata':{'uid':'u1'},'reason':'NotTriggerScaleUp','type':'Normal'," \
    "'involvedObject':{'kind':'Pod','namespace':'web','name':'api-0'}" more "}"

static void kubernetes_reads_both_generations_of_event(void **state)
{
    struct tf_event old =
        one("kubernetes",
            POD_EVENT(
                ",'clusterName':'eu','source':{'component':'ca'},"
                "'firstTimestamp':'2020-01-01T00:00:00Z','lastTimestamp':'2023-11-14T22:13:00Z'"));
    assert_int_equal(old.kind, KIND_CLUSTER_WARNING);
    assert_int_equal(old.time, NOW - 20 * SECOND);
    assert_string_equal(tf_event_headline(arena, &old), "NotTriggerScaleUp on Pod web/api-0");
    assert_string_equal(pairs_get(&old.labels, "cluster"), "eu");
    assert_string_equal(pairs_get(&old.labels, "component"), "ca");

    pairs_set(arena, &request.query, "cluster", "us");
    struct tf_event new = one(
        "kubernetes", POD_EVENT(",'source':{},'reportingComponent':'scheduler',"
                                "'lastTimestamp':null,'eventTime':'2023-11-14T22:13:10.000123Z'"));
    assert_int_equal(new.time, NOW - 10 * SECOND);
    assert_string_equal(pairs_get(&new.labels, "cluster"), "us");
    assert_string_equal(pairs_get(&new.labels, "component"), "scheduler");

    struct tf_event vague =
        one("kubernetes", "{'metadata':{'name':'a.b.17f'},'reason':'Pulled','involvedObject':{}}");
    assert_int_equal(vague.kind, KIND_CLUSTER_NORMAL);
    assert_string_equal(pairs_get(&vague.labels, "object"), "a.b");
}

static void kubernetes_tells_a_recurrence_from_a_copy(void **state)
{
    const char *id = one("kubernetes", POD_EVENT(",'count':2")).id;
    assert_string_equal(id, one("kubernetes", POD_EVENT(",'count':2,'date':1.5")).id);
    assert_string_not_equal(id, one("kubernetes", POD_EVENT(",'count':3")).id);
}

static void kubernetes_keeps_the_rest_of_a_batch(void **state)
{
    const char *batches[] = {
        "[" POD_EVENT("") ",7," POD_EVENT("") "]",
        "{'items':[" POD_EVENT("") ",null," POD_EVENT("") "]}",
        POD_EVENT("") "{'log':'x'}" POD_EVENT(""),
        POD_EVENT("") "\r\n{'reason':'cut sh\r\n\r\n" POD_EVENT("") "\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        assert_int_equal(parse("kubernetes", batches[i], SOURCE_ACCEPTED).count, 2);
        assert_contains(error.text, "1 of 3 records");
    }
    assert_int_equal(parse("kubernetes", "[]", SOURCE_ACCEPTED).count, 0);
    assert_contains(refusal("kubernetes", "[7]"), "no Kubernetes Event");
}

static const char *audit_entry(const char *method, const char *operation, int code)
{
    return arena_printf(
        arena,
        "{'insertId':'i1','timestamp':'2023-11-14T22:13:00.123456789Z','operation':{'%s':true},"
        "'protoPayload':{'serviceName':'config.googleapis.com','status':{'code':%d},"
        "'methodName':'google.cloud.config.v1.Config.%s',"
        "'resourceName':'projects/deployments/locations/eu/deployments/vpc'}}",
        operation, code, method);
}

static void only_the_last_entry_says_that_a_deployment_worked(void **state)
{
    assert_int_equal(one("infra_manager", audit_entry("CreateDeployment", "first", 0)).kind,
                     KIND_DEPLOYMENT_STARTED);
    assert_int_equal(one("infra_manager", audit_entry("UpdateDeployment", "last", 0)).kind,
                     KIND_DEPLOYMENT_APPLIED);
    assert_int_equal(one("infra_manager", audit_entry("DeleteDeployment", "last", 0)).kind,
                     KIND_DEPLOYMENT_DELETED);
    struct tf_event failed = one("infra_manager", audit_entry("DeleteDeployment", "last", 10));
    assert_int_equal(failed.kind, KIND_DEPLOYMENT_FAILED);
    assert_string_equal(failed.workspace, "vpc");
    assert_string_equal(failed.project, "deployments");
    assert_string_equal(pairs_get(&failed.labels, "location"), "eu");
}

static void a_useless_push_is_ignored_not_refused(void **state)
{
    parse("infra_manager", audit_entry("CreatePreview", "last", 10), SOURCE_IGNORED);
    parse("infra_manager", "{'message':{'data':'e30='}}", SOURCE_IGNORED);
    assert_contains(error.text, "no audit log entry");
    parse("infra_manager", "{'message':{'data':'!'}}", SOURCE_IGNORED);
    assert_contains(error.text, "base64");
    parse("infra_manager", "{'message':{}}", SOURCE_IGNORED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tfc_checks_the_signature_against_every_secret),
        TEST(a_run_gives_its_fields),
        TEST(the_status_decides_before_the_trigger),
        TEST(one_happening_has_one_id),
        TEST(a_batch_gives_an_event_for_each_entry_but_a_verification),
        TEST(otf_spells_the_same_run_differently),
        TEST(drift_links_to_its_workspace),
        TEST(no_failed_check_is_claimed_only_when_all_succeeded),
        TEST(auto_destroy_is_an_error_if_it_failed_or_never_started),
        TEST(a_change_request_needs_no_trigger),
        TEST(a_deletion_is_read_in_any_shape),
        TEST(a_body_without_identity_is_known_by_its_content),
        TEST(a_foreign_body_is_named_but_not_quoted),
        TEST(agent_takes_a_fresh_signature_or_a_bearer),
        TEST(agent_needs_only_a_type),
        TEST(agent_computes_what_is_not_the_senders_to_say),
        TEST(agent_prefers_the_events_id_to_the_deliverys),
        TEST(kubernetes_reads_both_generations_of_event),
        TEST(kubernetes_tells_a_recurrence_from_a_copy),
        TEST(kubernetes_keeps_the_rest_of_a_batch),
        TEST(only_the_last_entry_says_that_a_deployment_worked),
        TEST(a_useless_push_is_ignored_not_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
