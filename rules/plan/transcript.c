/* Text is read even under -json, since the CLI prints a plan that ran on HCP Terraform as text. */
#include "tfbell/rules/transcript.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"

#define MAX_LISTED 20000
#define MAX_CHECKS 1000
#define MAX_ADDRESS 1000
#define MAX_COUNT 1000000000

/* What follows the address in "  # aws_instance.web will be created". */
static const struct {
    const char *words, *action;
    bool is_outside;
} headings[] = {
    {" will be created", "create", false},       {" will be updated in-place", "update", false},
    {" will be destroyed", "delete", false},     {" is tainted, so ", "replace", false},
    {" must be replaced", "replace", false},     {" will be replaced", "replace", false},
    {" will be imported", "import", false},      {" will no longer be managed", "forget", false},
    {" will be removed from ", "forget", false}, {" has moved to ", "move", false},
    {" has been deleted", "delete", true},       {" has changed", "update", true},
};

/* Up to the first of `stops` that is not within a quoted key. */
static size_t span_to(const char *address, const char *stops)
{
    size_t length = 0;
    for (bool quoted = false; address[length] && (quoted || !strchr(stops, address[length]));) {
        quoted ^= address[length] == '"';
        length += address[length] == '\\' && address[length + 1] ? 2 : 1;
    }
    return length;
}

const char *transcript_without_modules(const char *address)
{
    while (text_starts_with(address, "module.")) {
        address += strlen("module.");
        address += span_to(address, ".");
        address += *address == '.';
    }
    return address;
}

static void add_resource(struct transcript *transcript, const char *address, size_t length,
                         const char *action, bool is_outside)
{
    struct arena *arena = transcript->arena;
    const char *own = transcript_without_modules(address);
    if (text_starts_with(own, "data.") || text_starts_with(own, "ephemeral."))
        return;
    struct resources *list = is_outside ? &transcript->outside : &transcript->changes;
    transcript->change_count += !is_outside;
    if (list->count < MAX_LISTED && length <= MAX_ADDRESS)
        *ARRAY_ADD(arena, list) = (struct resource){
            .address = arena_strndup(arena, address, length),
            .type = arena_strndup(arena, own, strcspn(own, ". ")),
            .action = action,
            .outside = is_outside,
        };
}

static void take_heading(struct transcript *transcript, const char *heading)
{
    size_t length = span_to(heading, " ");
    if (text_starts_with(heading + length, " (deposed"))
        length += strcspn(heading + length, ")") + (strchr(heading + length, ')') != NULL);
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (!text_starts_with(heading + length, headings[i].words))
            continue;
        if (text_equal(headings[i].action, "move")) { /* list it by its new address */
            heading += length + strlen(headings[i].words);
            length = strlen(heading);
        }
        add_resource(transcript, heading, length, headings[i].action, headings[i].is_outside);
        return;
    }
}

static void add_count(int64_t *sum, int64_t count)
{
    if (count > 0 && count < MAX_COUNT && *sum < MAX_COUNT)
        *sum += count;
}

/* Sums, since `terragrunt run --all` prints a summary for each unit. */
static void take_summary(int64_t *counts, const char *line, const char *const *words)
{
    for (enum count count = COUNT_ADD; count <= COUNT_DESTROY; count++) {
        const char *number = strstr(line, words[count]);
        while (number && number > line && isdigit((unsigned char)number[-1]))
            number--;
        if (number)
            add_count(&counts[count], strtoll(number, NULL, 10));
    }
}

static void end_apply(struct transcript *transcript, bool is_json)
{
    transcript->has_applied = true;
    transcript->last_apply.was_planned = transcript->has_planned;
    transcript->last_apply.is_refresh_only = transcript->notes.is_refresh_only;
    transcript->last_apply.is_json = is_json;
}

/* `place` ends in: check "NAME" */
static void add_failed_check(struct transcript *transcript, const char *place)
{
    const char *name = strstr(place, "check \"");
    name = name ? name + strlen("check \"") : "?";
    struct strings *failed = &transcript->notes.failed_checks;
    if (failed->count < MAX_CHECKS)
        strings_add_once(
            transcript->arena, failed,
            arena_printf(transcript->arena, "check.%.*s", (int)strcspn(name, "\""), name));
    transcript->awaits_check = false;
}

static void take_warning(struct transcript *transcript, const char *summary)
{
    transcript->notes.partial |= text_starts_with(summary, "Resource targeting is in effect") ||
                                 text_starts_with(summary, "Applied changes may be incomplete");
    transcript->notes.has_unknown_checks |=
        text_starts_with(summary, "Check block assertion known");
    transcript->awaits_check = text_starts_with(summary, "Check block assertion failed");
}

static bool is_a_step_of_an_apply(const char *line)
{
    static const char *const steps[] = {": Creating...", ": Modifying...", ": Destroying...",
                                        ": Importing..."};
    for (size_t i = 0; *line != ' ' && i < COUNT_OF(steps); i++)
        if (strstr(line, steps[i]))
            return true;
    return false;
}

void transcript_take_text(struct transcript *transcript, const char *line)
{
    size_t indent = strspn(line, " ");
    if (indent > 0 && indent <= 2 && text_starts_with(line + indent, "# ")) {
        take_heading(transcript, line + indent + strlen("# "));
    } else if (text_starts_with(line, "Plan: ")) {
        transcript->has_planned = true;
        take_summary(transcript->planned, line,
                     (const char *[]){" to add", " to change", " to destroy"});
    } else if (text_starts_with(line, "Apply complete!") ||
               text_starts_with(line, "Destroy complete!")) {
        end_apply(transcript, false);
        take_summary(transcript->applied, line,
                     (const char *[]){" added", " changed", " destroyed"});
    } else if (text_starts_with(line, "Warning: ")) {
        take_warning(transcript, line + strlen("Warning: "));
    } else if (transcript->awaits_check && text_starts_with(line, "  on ")) {
        add_failed_check(transcript, line);
    }
    transcript->has_planned |= text_starts_with(line, "No changes.") ||
                               text_starts_with(line, "Changes to Outputs:") ||
                               text_starts_with(line, "This is a refresh-only plan");
    if (text_starts_with(line, "Plan: ") || text_starts_with(line, "No changes."))
        transcript->notes.is_refresh_only = strstr(line, " still matches ") != NULL;
    transcript->notes.is_refresh_only |= text_starts_with(line, "This is a refresh-only plan");
    transcript->began_planning |= text_starts_with(line, "Planning failed.") ||
                                  (*line != ' ' && strstr(line, ": Refreshing state..."));
    transcript->began_applying |= is_a_step_of_an_apply(line);
    transcript->was_called_off |= text_starts_with(line, "Interrupt received") ||
                                  text_starts_with(line, "Apply cancelled") ||
                                  text_starts_with(line, "Destroy cancelled");
}

/* NULL if nothing is done to the resource. */
static const char *action_of(const char *word)
{
    static const char *const known[] = {"create", "update", "replace", "delete", "move", "import"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(word, known[i]))
            return known[i];
    if (text_equal(word, "noop") || text_equal(word, "read"))
        return NULL;
    return text_equal(word, "remove") || text_equal(word, "forget") ? "forget" : "change";
}

static void take_json_summary(struct transcript *transcript, const cJSON *changes)
{
    bool is_plan = text_equal(text_or(json_string(changes, "operation"), "plan"), "plan");
    int64_t *counts = is_plan ? transcript->planned : transcript->applied;
    if (is_plan)
        transcript->has_planned = true;
    else
        end_apply(transcript, true);
    add_count(&counts[COUNT_ADD], json_int(changes, "add", 0));
    add_count(&counts[COUNT_CHANGE], json_int(changes, "change", 0));
    add_count(&counts[COUNT_DESTROY], json_int(changes, "remove", 0));
}

void transcript_take_json(struct transcript *transcript, const cJSON *message)
{
    const char *type = json_string(message, "type");
    const cJSON *change = json_object(message, "change");
    const cJSON *diagnostic = json_object(message, "diagnostic");
    const char *address = json_string(json_object(change, "resource"), "addr");
    const char *action = action_of(json_string(change, "action"));
    bool is_outside = text_equal(type, "resource_drift");

    if (address && action && (is_outside || text_equal(type, "planned_change"))) {
        add_resource(transcript, address, strlen(address), action, is_outside);
    } else if (text_equal(type, "change_summary")) {
        take_json_summary(transcript, json_object(message, "changes"));
    } else if (text_equal(type, "refresh_start")) {
        transcript->began_planning = true;
    } else if (text_equal(type, "apply_start")) {
        transcript->began_applying |=
            action_of(json_string(json_object(message, "hook"), "action")) != NULL;
    } else if (text_equal(json_string(diagnostic, "severity"), "warning")) {
        take_warning(transcript, text_or(json_string(diagnostic, "summary"), ""));
        if (transcript->awaits_check)
            add_failed_check(
                transcript,
                text_or(json_string(json_object(diagnostic, "snippet"), "context"), ""));
    }
}

/* Only a deletion is certain: an update outside may have been of other attributes. */
static void mark_deleted_outside(const struct transcript *transcript, struct resources *resources)
{
    struct table deleted = {0};
    for (size_t i = 0; i < transcript->outside.count; i++)
        if (text_equal(transcript->outside.items[i].action, "delete"))
            table_put(&deleted, transcript->outside.items[i].address, &deleted);
    for (size_t i = 0; i < resources->count; i++)
        resources->items[i].outside |= table_get(&deleted, resources->items[i].address) != NULL;
    table_clear(&deleted, NULL);
}

bool transcript_read_plan(const struct transcript *transcript, bool refresh_only,
                          struct tf_event *event, struct error *error)
{
    if (!transcript->has_planned)
        return error_set(error, "the plan printed no summary, so it cannot tell what has drifted");
    const int64_t *planned = transcript->planned;
    memcpy(event->counts, planned, sizeof transcript->planned);
    event->resources = refresh_only ? transcript->outside : transcript->changes;
    mark_deleted_outside(transcript, &event->resources);

    /* The summary's counts are the least that is drifted, in case a heading was not understood. */
    int64_t named = refresh_only ? (int64_t)event->resources.count : transcript->change_count;
    int64_t counted =
        planned[COUNT_CHANGE] +
        (planned[COUNT_ADD] > planned[COUNT_DESTROY] ? planned[COUNT_ADD] : planned[COUNT_DESTROY]);
    event->counts[COUNT_DRIFTED] = named > counted ? named : counted;
    return true;
}
