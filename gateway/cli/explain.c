/* tfbell explain: a payload through a gateway that has no past and sends nothing. */
#include <stdio.h>
#include <string.h>

#include "gateway/cli/shared/payload.h"
#include "gateway/cli/shared/verdict.h"
#include "gateway/command/command.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/history.h"
#include "tfbell/rules/simulation.h"

struct explanation {
    struct arena *arena;
    const struct teams *teams;
    int64_t now;
    struct buffer out;
    bool json;
};

static void write_json(struct explanation *explanation, const struct decision *decision)
{
    struct buffer *out = &explanation->out;
    struct strings to = decision_destinations(explanation->arena, decision, false);
    json_open(out, NULL, '{');
    tf_event_write(out, "event", &decision->event);
    json_put_strings(out, "to", &to);
    history_write_verdicts(out, decision);
    history_write_deliveries(out, decision);
    json_close(out, '}');
}

/* Indents each line, and keeps the sender's control characters from the terminal. */
static void add_indented(struct explanation *explanation, const char *indent, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *line = arena_strndup(explanation->arena, text, length);
        buffer_printf(&explanation->out, "%s%.*s%s\n", indent, (int)strspn(line, " "), line,
                      text_one_line(explanation->arena, line));
        text += length + (text[length] != '\0');
    }
}

static void add_fact(struct explanation *explanation, const char *name, const char *value)
{
    if (value && *value)
        buffer_printf(&explanation->out, "  %-13s %s\n", name,
                      text_one_line(explanation->arena, value));
}

static const char *describe_team(struct explanation *explanation, const struct decision *decision)
{
    if (explanation->teams->count == 0 || !decision->arrival)
        return decision->event.team;
    struct buffer words = {0};
    buffer_printf(&words, "%s, as ", text_or(decision->event.team, "none"));
    teams_owner(explanation->teams, &decision->arrival->event, explanation->now, &words);
    return buffer_finish(&words, explanation->arena);
}

static void write_facts(struct explanation *explanation, const struct decision *decision)
{
    const struct tf_event *event = &decision->event;
    buffer_printf(&explanation->out, "\nEvent %s\n", event->id);
    add_fact(explanation, "kind", kind_names[event->kind]);
    add_fact(explanation, "severity", severity_names[event->severity]);
    add_fact(explanation, "trigger", event->trigger);
    add_fact(explanation, "status", event->status);
    add_fact(explanation, "organization", event->organization);
    add_fact(explanation, "project", event->project);
    add_fact(explanation, "workspace", event->workspace);
    add_fact(explanation, "team", describe_team(explanation, decision));
    add_fact(explanation, "tags", strings_join(explanation->arena, &event->tags, ", "));
    add_fact(explanation, "run_id", event->run_id);
    for (size_t i = 0; i < event->labels.count; i++)
        add_fact(explanation,
                 arena_printf(explanation->arena, "labels.%s", event->labels.items[i].name),
                 event->labels.items[i].value);
    add_fact(explanation, "opens", event->problem);
    add_fact(explanation, "resolves", strings_join(explanation->arena, &event->resolves, ", "));
    for (size_t i = 0; i < decision->remarks.count; i++)
        add_fact(explanation, "note", decision->remarks.items[i]);
}

static void write_disposition(struct explanation *explanation,
                              const struct disposition *disposition)
{
    struct buffer *out = &explanation->out;
    if (!disposition->notice) {
        buffer_printf(out, "\nNot now to %s: %s%s%s\n", disposition->destination,
                      handling_names[disposition->handling], disposition->reason ? ", " : "",
                      text_or(disposition->reason, ""));
        return;
    }
    struct buffer message = {0};
    notice_describe_at(explanation->arena, &message, disposition->notice,
                       disposition->notice->event.time);
    buffer_printf(out, "\nTo %s\n", disposition->destination);
    if (disposition->notice->mentions.count > 0)
        buffer_printf(out, "  (mentions %s)\n",
                      strings_join(explanation->arena, &disposition->notice->mentions, ", "));
    add_indented(explanation, "  ", buffer_finish(&message, explanation->arena));
}

/* Writes the verdicts of the rules that can page, or if not `pages`, of the others. False if there
 * are none. */
static bool write_rules(struct explanation *explanation, const struct decision *decision,
                        bool pages, const char *heading)
{
    size_t count = 0;
    for (size_t i = 0; i < decision->verdicts.count; i++) {
        const struct rule_verdict *verdict = &decision->verdicts.items[i];
        if (verdict->pages != pages)
            continue;
        if (count++ == 0)
            buffer_printf(&explanation->out, "\n%s\n", heading);
        buffer_printf(&explanation->out, "  %-8s  %s: %s\n",
                      verdict->matched ? "matched" : "no match", verdict->rule,
                      text_one_line(explanation->arena, verdict->reason));
    }
    return count > 0;
}

static void write_outcome(struct explanation *explanation, const struct decision *decision)
{
    struct arena *arena = explanation->arena;
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    history_write_deliveries(&json, decision);
    json_close(&json, '}');
    const cJSON *entry = json_parse_stored(arena, buffer_finish(&json, arena));
    buffer_printf(&explanation->out, "%s%s\n%s\n", explanation->out.length ? "\n" : "",
                  text_one_line(arena, decision->event.title),
                  verdict_line(arena, json_array(entry, "deliveries")));
}

static void write_text(struct explanation *explanation, const struct decision *decision)
{
    write_outcome(explanation, decision);
    bool any_pages = write_rules(explanation, decision, true, "Rules that can page");
    write_facts(explanation, decision);
    write_rules(explanation, decision, false, any_pages ? "Other rules" : "Rules");
    for (size_t i = 0; i < decision->dispositions.count; i++)
        write_disposition(explanation, &decision->dispositions.items[i]);
    if (decision->dispositions.count == 0)
        buffer_add(&explanation->out, "\nIt goes to no destination.\n");
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct explanation *explanation = context;
    explanation->now = now;
    if (explanation->json)
        write_json(explanation, decision);
    else
        write_text(explanation, decision);
}

static void explain_events(const struct invocation *invocation, const struct config *config,
                           const struct tf_events *events, int64_t now)
{
    struct explanation explanation = {.arena = invocation->arena,
                                      .teams = &config->ruleset.teams,
                                      .json = command_flag(invocation, "json")};
    struct simulation *simulation =
        simulation_new(&config->ruleset, now, true, observe, &explanation);
    for (size_t i = 0; i < events->count; i++)
        if (!simulation_submit(simulation, &(struct arrival){.event = events->items[i]}) &&
            !explanation.json)
            buffer_printf(&explanation.out, "\nEvent %s is in the payload again: a duplicate.\n",
                          events->items[i].id);
    simulation_free(simulation);

    if (explanation.json)
        printf("[%s]\n", buffer_text(&explanation.out));
    else if (events->count == 0)
        puts("The payload holds no event, as is right for a verification request.");
    else
        fputs(buffer_text(&explanation.out), stdout);
    buffer_free(&explanation.out);
}

static int explain(const struct invocation *invocation)
{
    const struct config *config = command_load_config(invocation, CONFIG_TO_INSPECT);
    if (!config)
        return EXIT_FAILED;
    struct tf_events events = {0};
    struct error error;
    int64_t now = clock_now();
    enum source_result result =
        payload_read(invocation->arena, config, command_flag(invocation, "source"),
                     invocation->operands.items[0], now, &events, &error);
    if (result == SOURCE_REFUSED)
        return command_fail(invocation, "%s", error.text);
    if (result == SOURCE_IGNORED) {
        fprintf(stderr, "%s; so it is accepted and ignored\n", error.text);
        if (!command_flag(invocation, "json"))
            return EXIT_DONE;
    }
    explain_events(invocation, config, &events, now);
    return EXIT_DONE;
}

const struct command command_explain = {
    .name = "explain",
    .usage = "[-c FILE] [--source NAME] [--json] PAYLOAD",
    .summary = "Show the events in a payload, each rule's verdict, and the messages",
    .details = "It sends and stores nothing, and decides as a gateway with no open problem would.\n"
               "A PAYLOAD of - is standard input.",
    .flags = (const struct flag[]){FLAG_CONFIG,
                                   {"source", 0, "NAME",
                                    "the source that reads the payload (default: the first)"},
                                   {"json", 0, NULL, "print JSON"},
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = explain,
};
