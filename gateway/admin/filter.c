/* All terms must hold. Each is a pattern as in a rule, so case is ignored. */
#include "filter.h"

#include <string.h>
#include <strings.h>

#define MAX_TERMS 20
#define RUN_ID_LENGTH 20 /* in HCP Terraform, with its "run-" */

/* In the order of the enum. */
static const char *const field_names[FILTER_ANY] = {"team",   "project", "tag", "workspace",
                                                    "run_id", "id",      "kind"};

static bool is_plain(const char *text)
{
    return !text[strspn(text, LETTERS_AND_DIGITS "-_.:=")];
}

static bool add_term(struct arena *arena, struct filter *filter, enum filter_field field,
                     const char *text, struct error *error)
{
    if (filter->terms.count == MAX_TERMS)
        return error_set(error, "a search takes at most %d words", MAX_TERMS);
    const struct pattern *pattern = pattern_compile(arena, text, error);
    if (pattern)
        *ARRAY_ADD(arena, &filter->terms) =
            (struct filter_term){field, text, pattern, is_plain(text)};
    return pattern != NULL;
}

/* The part of a URL's path that follows `lead`, or NULL. */
static const char *part_after(struct arena *arena, const char *url, const char *lead)
{
    const char *found = strcasestr(url, lead);
    const char *part = found ? found + strlen(lead) : "";
    return text_or(arena_strndup(arena, part, strcspn(part, "/?#")), NULL);
}

static bool add_url(struct arena *arena, struct filter *filter, const char *url,
                    struct error *error)
{
    const char *run = part_after(arena, url, "/runs/");
    const char *workspace = part_after(arena, url, "/workspaces/");
    if (!run && !workspace)
        return error_set(error, "that address names neither a run nor a workspace");
    return add_term(arena, filter, run ? FILTER_RUN : FILTER_WORKSPACE, text_or(run, workspace),
                    error);
}

static bool add_word(struct arena *arena, struct filter *filter, const char *word,
                     struct error *error)
{
    for (enum filter_field field = 0; field < FILTER_ANY; field++) {
        size_t length = strlen(field_names[field]);
        if (strncasecmp(word, field_names[field], length) == 0 && word[length] == ':')
            return word[length + 1] ? add_term(arena, filter, field, word + length + 1, error)
                                    : error_set(error, "\"%s\" needs a value after it", word);
    }
    if (strstr(word, "://"))
        return add_url(arena, filter, word, error);
    /* A word in the form of a run id or an event id is matched to that field alone, which is
     * faster. */
    bool is_run = strncasecmp(word, "run-", 4) == 0 && strlen(word) == RUN_ID_LENGTH &&
                  !word[4 + strspn(word + 4, LETTERS_AND_DIGITS)];
    bool is_event = strncasecmp(word, "evt_", 4) == 0;
    return add_term(arena, filter,
                    is_run     ? FILTER_RUN
                    : is_event ? FILTER_ID
                               : FILTER_ANY,
                    word, error);
}

/* Spaces part the words, except between quotation marks. */
static bool add_words(struct arena *arena, struct filter *filter, const char *text,
                      struct error *error)
{
    for (const char *at = text_one_line(arena, text); *at; at += *at == ' ') {
        struct buffer letters = {0};
        for (bool is_quoted = false; *at && (is_quoted || *at != ' '); at++) {
            if (*at == '"')
                is_quoted = !is_quoted;
            else
                buffer_add_char(&letters, *at);
        }
        const char *word = text_or(buffer_finish(&letters, arena), NULL);
        if (word && !add_word(arena, filter, word, error))
            return false;
    }
    return true;
}

static bool add_parameter(struct arena *arena, struct filter *filter, enum filter_field field,
                          const char *text, struct error *error)
{
    enum kind kind;
    if (field == FILTER_RUN && strstr(text, "://"))
        return add_url(arena, filter, text, error);
    if (field != FILTER_KIND)
        return add_term(arena, filter, field, text, error);
    if (kind_from_name(text, &kind))
        return add_term(arena, filter, FILTER_KIND, kind_names[kind], error);
    const char *nearest = text_nearest(text, kind_names, KIND_COUNT);
    return error_set(error, "\"kind\" must be one kind of event, such as \"%s\"",
                     text_or(nearest, kind_names[KIND_RUN_FAILED]));
}

bool filter_read(struct arena *arena, const struct pairs *query, struct filter *filter,
                 struct error *error)
{
    filter->problem = text_or(pairs_get(query, "problem"), NULL);
    for (enum filter_field field = 0; field < FILTER_ANY; field++) {
        const char *text = text_or(pairs_get(query, field_names[field]), NULL);
        if (text && !add_parameter(arena, filter, field, text, error))
            return false;
    }
    return add_words(arena, filter, text_or(pairs_get(query, "q"), ""), error);
}

const char *filter_value(const struct filter *filter, enum filter_field field)
{
    for (size_t i = 0; i < filter->terms.count; i++)
        if (filter->terms.items[i].field == field && filter->terms.items[i].is_plain)
            return filter->terms.items[i].text;
    return NULL;
}

bool filter_allows(const struct filter *filter, const struct tf_event *event)
{
    const char *team = filter->own ? teams_of_stored(filter->teams, event) : NULL;
    return !filter->own || (team && strcasecmp(team, filter->own) == 0);
}

static bool fits(const struct filter_term *term, const char *value)
{
    return value && pattern_test(term->pattern, value) != MATCH_NO;
}

static bool is_part_of(const struct filter_term *term, const char *value)
{
    return value && strcasestr(value, term->text);
}

/* Titles show a workspace as "acme/prod-db", so that is what people paste. */
static bool fits_place(const struct filter_term *term, const struct tf_event *event)
{
    if (term->is_plain && term->field != FILTER_ANY)
        return false;
    struct arena *arena = arena_new();
    const char *place = tf_event_place(arena, event);
    bool found = term->field == FILTER_ANY && is_part_of(term, place);
    found |= strchr(term->text, '/') && fits(term, place);
    arena_free(arena);
    return found;
}

static bool fits_field(const struct filter *filter, const struct filter_term *term,
                       enum filter_field field, const struct tf_event *event)
{
    bool found = false;
    switch (field) {
    case FILTER_TEAM:
        return fits(term, teams_of_stored(filter->teams, event));
    case FILTER_PROJECT:
        return fits(term, event->project);
    case FILTER_TAG:
        for (size_t i = 0; i < event->tags.count && !found; i++)
            found = fits(term, event->tags.items[i]);
        return found;
    case FILTER_WORKSPACE:
        return fits(term, event->workspace) || fits_place(term, event);
    case FILTER_RUN:
        return fits(term, event->run_id);
    case FILTER_ID:
        return fits(term, event->id);
    case FILTER_KIND:
        return fits(term, kind_names[event->kind]);
    default:
        for (enum filter_field each = 0; each < FILTER_ANY && !found; each++)
            found = fits_field(filter, term, each, event);
        return found || is_part_of(term, event->project) || fits(term, event->problem);
    }
}

bool filter_takes(const struct filter *filter, const struct tf_event *event)
{
    if (filter->problem && !text_equal(filter->problem, event->problem) &&
        !strings_contain(&event->resolves, filter->problem))
        return false;
    for (size_t i = 0; i < filter->terms.count; i++)
        if (!fits_field(filter, &filter->terms.items[i], filter->terms.items[i].field, event))
            return false;
    return filter_allows(filter, event);
}

bool filter_may_take(const struct filter *filter, const char *json)
{
    for (size_t i = 0; i < filter->terms.count; i++) {
        const struct filter_term *term = &filter->terms.items[i];
        if (term->is_plain && term->field != FILTER_TEAM && !is_part_of(term, json))
            return false;
    }
    return !filter->problem || !is_plain(filter->problem) || strstr(json, filter->problem);
}
