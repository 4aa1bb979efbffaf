/* Rule files go through tfbell's own reader. Messages come back as what a reader would see. */
#include <stdlib.h>
#include <string.h>

#include "world.h"

struct text_stream {
    FILE *file;
    char *text;
    size_t length;
};

static FILE *stream_open(struct text_stream *stream)
{
    CHECK((stream->file = open_memstream(&stream->text, &stream->length)));
    return stream->file;
}

static const char *stream_close(struct arena *arena, struct text_stream *stream)
{
    fclose(stream->file);
    arena_defer(arena, free, stream->text);
    return stream->text;
}

const char *translate_conditions(struct arena *arena, const struct conditions *conditions)
{
    struct text_stream stream;
    spell_conditions(stream_open(&stream), conditions);
    return stream_close(arena, &stream);
}

static struct target target_of(struct arena *arena, const struct settings *settings, int to)
{
    struct target target = {
        .name = destination_words[to],
        .pages = PAGES(to),
        .team = !settings->teams ? NULL
                : to == TEAM_A   ? "a"
                : to == TEAM_B   ? "b"
                                 : NULL,
        .resolved = !(settings->unresolved & BIT(to)),
        .fallback_after = settings->fallback_after * MINUTE,
    };
    if (settings->fallback[to] != NONE)
        strings_add(arena, &target.fallbacks, destination_words[settings->fallback[to]]);
    return target;
}

static const char *locate(void *file, struct arena *arena, const char *path)
{
    (void)file, (void)arena;
    return path;
}

static bool read_team_file(void *file, const char *path, struct buffer *out, struct error *error)
{
    (void)path, (void)error;
    struct arena *arena = arena_new();
    struct text_stream stream;
    spell_team_file(stream_open(&stream), file);
    buffer_add(out, stream_close(arena, &stream));
    arena_free(arena);
    return true;
}

struct ruleset *translate_rules(struct world *world, const struct rule_file *file)
{
    struct arena *arena = world->arena;
    const struct settings *settings = &world->scenario->settings;
    struct ruleset *ruleset = ARENA_NEW(arena, struct ruleset);
    ruleset->dedup_window = 7 * DAY;
    ruleset->dedup_repeat = settings->repeat * MINUTE;
    if (settings->polled)
        strings_add(arena, &ruleset->polled_sources, "tfc");
    for (int to = 0; to < DESTINATIONS; to++)
        ruleset_add_target(arena, ruleset, target_of(arena, settings, to));
    if (settings->teams)
        ruleset_add_team_target(arena, ruleset, (struct target){.name = "team"});

    struct text_stream stream;
    spell_rule_file(stream_open(&stream), file, settings);
    const char *text = stream_close(arena, &stream);
    struct diagnostics diagnostics = {.arena = arena, .file = "drawn"};
    struct surroundings outside = {
        .read_file = read_team_file, .locate = locate, .context = (void *)file};
    struct option_reader reader = {
        .arena = arena, .diagnostics = &diagnostics, .surroundings = &outside};
    const struct node *root = document_parse(arena, text, strlen(text), &diagnostics);
    if (root && teams_read(&reader, node_get(root, "teams"), &ruleset->teams) &&
        ruleset_read(&reader, root, ruleset))
        return ruleset;

    struct buffer report = {0};
    diagnostics_format(&diagnostics, &report);
    team_files_report(&ruleset->teams, &report);
    fprintf(stderr, "simulate: tfbell refuses a drawn rule file:\n%s%s", text,
            buffer_finish(&report, arena));
    abort();
}

static void add_resources(struct arena *arena, struct tf_event *event, unsigned types)
{
    for (int i = 0; i < RESOURCE_TYPES; i++)
        if (types & BIT(i))
            *ARRAY_ADD(arena, &event->resources) =
                (struct resource){arena_printf(arena, "%s.main", resource_words[i]),
                                  resource_words[i], .action = "update"};
}

/* A repeated post is the same in every byte. */
static int first_posting(const struct scenario *scenario, int step)
{
    const struct post *post = &scenario->steps[step].post;
    for (int i = 0; i < step && !post->anonymous; i++)
        if (scenario->steps[i].action == POST && scenario->steps[i].post.identity == post->identity)
            return i;
    return step;
}

struct tf_event translate_post(struct world *world, int step)
{
    struct arena *arena = world->arena;
    const struct post *post = &world->scenario->steps[step].post;
    enum kind kind;
    CHECK(kind_from_name(happening_words[post->kind], &kind));

    struct tf_event event = tf_event_of(kind);
    event.organization = "acme";
    event.workspace = arena_strdup(arena, spell_workspace(post).text);
    event.workspace_id = arena_printf(arena, "ws-%d", post->workspace);
    event.run_id = post->run ? arena_printf(arena, "run-%d", post->run) : NULL;
    event.phase = phase_words[post->phase];
    event.url = arena_printf(arena, STEP_URL "%d", first_posting(world->scenario, step));
    event.anonymous = post->anonymous;
    event.time = post->anonymous ? 0 : EPOCH + post->second * SECOND;
    if (post->failed_checks)
        event.counts[COUNT_CHECKS_FAILED] = post->failed_checks;
    if (post->targeted)
        pairs_set(arena, &event.labels, LABEL_TARGETED, "true");
    add_resources(arena, &event, post->resources);

    const char *identity =
        post->anonymous ? arena_printf(arena, "%d %d %d", post->workspace, post->kind, post->phase)
                        : arena_printf(arena, "%d", post->identity);
    tf_event_admit(arena, &event, "tfc", identity, ++world->now);
    return event;
}

enum destination translate_destination(const char *name)
{
    int to = 0;
    while (strcmp(destination_words[to], name) != 0)
        CHECK(++to < DESTINATIONS);
    return to;
}

static int rule_number(const char *name)
{
    return name ? (int)strtol(name + (text_starts_with(name, "a/") ? 3 : 1), NULL, 10) : NONE;
}

/* tfbell's own events borrow the URL of the one that they follow from. So does a failure that it
 * works out from its run's `applying`. */
static int step_of(const struct scenario *scenario, const struct tf_event *event)
{
    if (event->kind == KIND_PROBLEM_RESOLVED || !text_equal(event->source, "tfc") || !event->url)
        return NONE;
    /* Drift that is announced again is a report of the step that had accepted it. */
    for (int i = 0; pairs_get(&event->labels, LABEL_WAS_ACCEPTED) && i < scenario->count; i++)
        if (scenario->steps[i].action == ACCEPT)
            return i;
    int step = (int)strtol(event->url + strlen(STEP_URL), NULL, 10);
    const struct post *post = &scenario->steps[step].post;
    for (int i = 0; event->kind == KIND_RUN_FAILED && post->kind == APPLYING && i < scenario->count;
         i++) {
        const struct step *other = &scenario->steps[i];
        if (other->action == POST && other->post.kind == FAILED && other->post.run == post->run)
            return i;
    }
    return step;
}

static void read_digest(const struct scenario *scenario, struct arena *arena,
                        const struct notice *notice, struct message *message)
{
    struct entry *entries = arena_alloc(arena, notice->members.count * sizeof *entries);
    for (size_t i = 0; i < notice->members.count; i++) {
        const struct member *member = &notice->members.items[i];
        const struct tf_event *event = &member->event;
        entries[i].state = member->state == MEMBER_NEW          ? NEW
                           : member->state == MEMBER_STILL_OPEN ? STILL_OPEN
                                                                : CLEARED;
        entries[i].step = step_of(scenario, event);
        const char *key = entries[i].state == CLEARED && event->resolves.count
                              ? event->resolves.items[0]
                              : text_or(event->problem, "");
        snprintf(entries[i].problem.text, sizeof entries[i].problem.text, "%s", key);
    }
    message->form = DIGEST;
    message->entries = entries;
    message->entry_count = (int)notice->members.count;
}

/* Its label reads "r3", or "r3, a" with `by`. */
static void read_storm(const char *label, const struct notice *notice, struct message *message)
{
    const char *owner = strstr(label, ", ");
    message->form = STORM;
    message->storm_rule = rule_number(label);
    message->storm_owner = owner && owner[2] != '-' ? OWNER_A + (owner[2] - 'a') : NO_OWNER;
    message->is_update = notice->quiet;
    message->total = (int)notice->total;
}

struct message translate_notice(const struct world *world, struct arena *arena, enum destination to,
                                const struct notice *notice)
{
    struct message message = {
        .to = to,
        .rule = rule_number(notice->rule),
        .step = step_of(world->scenario, &notice->event),
        .severity = INFO + notice->event.severity,
        .mentions = notice->mentions.count > 0,
        .opens = notice->opens,
        .close_count = (int)notice->closes.count,
        .instead_of = notice->instead_of ? (int)translate_destination(notice->instead_of) : NONE,
    };
    CHECK(message.close_count <= LENGTH(message.closes));
    for (int i = 0; i < message.close_count; i++)
        message.closes[i] = notice->closes.items[i].key;

    const char *storm = pairs_get(&notice->event.labels, "storm");
    if (notice->form == NOTICE_DIGEST)
        read_digest(world->scenario, arena, notice, &message);
    else if (storm)
        read_storm(storm, notice, &message);
    return message;
}
