/* tfbell events */
#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"
#include "gateway/cli/shared/verdict.h"

#define USUAL_LIMIT "50"
#define NO_EVENT                                                                     \
    "No such event is on record. One that was refused, or dropped as a duplicate,\n" \
    "shows only in the log."

static const struct flag flags[] = {
    FLAGS_REMOTE,
    FLAGS_FILTER,
    {"since", 0, "WHEN", "no older than a duration such as 24h, or a time in RFC 3339"},
    {"why", 0, NULL, "show each rule's verdict and each attempt"},
    FLAG_SPOOL,
    FLAG_LIMIT(USUAL_LIMIT),
    {0},
};

/* "oncall:sent, chat:silenced" */
static const char *fate_of(struct arena *arena, const cJSON *event)
{
    struct strings parts = {0};
    const cJSON *deliveries = json_array(event, "deliveries"), *delivery;
    cJSON_ArrayForEach (delivery, deliveries)
        strings_add_once(arena, &parts,
                         arena_printf(arena, "%s:%s",
                                      text_or(json_string(delivery, "destination"), ""),
                                      text_or(json_string(delivery, "state"), "")));
    return text_or(strings_join(arena, &parts, ","), "nobody");
}

static const char *kind_of(struct arena *arena, const cJSON *event)
{
    const char *kind = text_or(json_string(event, "kind"), "-");
    const char *occasion = json_string(event, "occasion");
    return !occasion || text_equal(occasion, "event")
               ? kind
               : arena_printf(arena, "%s (%s)", kind, occasion);
}

static const char *const heading[] = {"TIME", "KIND", "SEVERITY", "WORKSPACE", "RUN", "TO", NULL};

static void show_row(struct columns *table, const cJSON *event)
{
    struct arena *arena = table->arena;
    table->spare = 1u << 2 | 1u << 4; /* the severity, and the run: half an id is of no use */
    COLUMNS_ADD(table, columns_time(arena, json_string(event, "decided")), kind_of(arena, event),
                json_string(event, "severity"), json_string(event, "workspace"),
                json_string(event, "run_id"), fate_of(arena, event));
}

/* Adds the verdicts of the rules that can page, or if not `pages`, of the others. */
static void add_verdicts(struct columns *table, const char *label, const cJSON *rules, bool pages)
{
    const cJSON *rule;
    cJSON_ArrayForEach (rule, rules)
        if (json_bool(rule, "pages", false) == pages)
            COLUMNS_ADD(table, label, json_string(rule, "name"),
                        json_bool(rule, "matched", false) ? "matched" : "no",
                        text_or(json_string(rule, "reason"), ""));
}

static void add_rules(struct columns *table, const cJSON *event, bool pages)
{
    add_verdicts(table, pages ? "pages" : "rule", json_array(event, "rules"), pages);
    int64_t unexplained = pages ? 0 : json_int(event, "unexplained", 0);
    if (unexplained > 0)
        COLUMNS_ADD(table, "rule",
                    arena_printf(table->arena, "%s more", log_number(unexplained).text), "no", "");
    add_verdicts(table, "now", json_array(json_object(event, "now"), "rules"), pages);
}

static void add_delivery(struct columns *table, const cJSON *delivery)
{
    const cJSON *attempts = json_array(delivery, "attempts"), *attempt;
    const char *reason = json_string(delivery, "reason"), *rule = json_string(delivery, "rule");
    COLUMNS_ADD(table, "to", json_string(delivery, "destination"), json_string(delivery, "state"),
                reason && rule ? arena_printf(table->arena, "%s (rule: %s)", reason, rule)
                               : text_or(reason, ""));
    cJSON_ArrayForEach (attempt, attempts)
        COLUMNS_ADD(table, "", columns_time(table->arena, json_string(attempt, "time")),
                    json_string(attempt, "outcome"), text_or(json_string(attempt, "reason"), ""));
}

static void print_note(struct arena *arena, const char *label, const char *text)
{
    if (text)
        columns_print_line(arena_printf(arena, "  %-4s  %s", label, text_one_line(arena, text)));
}

static void print_head(struct arena *arena, const cJSON *event)
{
    const char *parts[] = {columns_time(arena, json_string(event, "decided")),
                           kind_of(arena, event),
                           json_string(event, "severity"),
                           json_string(event, "title"),
                           json_string(event, "run_id"),
                           json_string(event, "id")};
    struct strings known = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            strings_add(arena, &known, text_one_line(arena, parts[i]));
    columns_print_line(strings_join(arena, &known, "  "));
}

static void show_why(struct columns *table, const cJSON *event)
{
    struct arena *arena = table->arena;
    *table = (struct columns){.arena = arena, .indent = "  ", .wraps = true};
    print_head(arena, event);
    const cJSON *deliveries = json_array(event, "deliveries"), *delivery;
    const char *team = text_one_line(arena, json_string(event, "team"));
    columns_print_line(arena_printf(arena, "  %s%s%s", verdict_line(arena, deliveries),
                                    team ? " Team: " : "", text_or(team, "")));
    if (text_equal(json_string(event, "kind"), "problem.resolved"))
        print_note(arena, "by", json_string(event, "actor"));
    if (text_equal(json_string(event, "occasion"), "answer"))
        print_note(arena, "note", json_string(event, "message"));
    struct strings remarks = json_strings(arena, event, "remarks");
    for (size_t i = 0; i < remarks.count; i++)
        print_note(arena, "note", remarks.items[i]);

    add_rules(table, event, true);
    cJSON_ArrayForEach (delivery, deliveries)
        add_delivery(table, delivery);
    if (cJSON_GetArraySize(deliveries) == 0)
        COLUMNS_ADD(table, "to", "nobody", "", "");
    add_rules(table, event, false);
}

static int run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    bool tells_why = command_flag(invocation, "id") || command_flag(invocation, "workspace") ||
                     command_flag(invocation, "run-id") || command_flag(invocation, "why");
    struct remote_list list = {
        .path = "/events",
        .usual_limit = USUAL_LIMIT,
        .when_empty = NO_EVENT,
        .when_none_match = NO_EVENT,
        .heading = tells_why ? NULL : heading,
        .show = tells_why ? show_why : show_row,
    };
    pairs_set(arena, &list.query, "since", command_flag(invocation, "since"));
    return remote_list(invocation, &list);
}

const struct command command_events = {
    .name = "events",
    .usage = "[-c FILE] [--id ID] [--workspace NAME] [--run-id ID] [--since WHEN] [--json]",
    .summary = "Show what arrived, where it went, and why",
    .details = "Newest first. To learn why you were not paged, give --run-id or --workspace.\n"
               "These and --id imply --why.",
    .flags = flags,
    .run = run,
};
