/* Reads `windows` and `digest`: days, times of day and zones as people write them. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/schedule.h"
#include "zone.h"

#define NOON (12 * HOUR)
#define SUSPECT_LENGTH (20 * HOUR)

#define TIME_SCHEMA                                                                         \
    "{\"type\":\"string\",\"pattern\":\"^[0-9]{1,2}((:[0-9]{2}){1,2}|([:.][0-9]{2}){0,2} *" \
    "[AaPp][.]?[Mm][.]?)$|^([Nn][Oo]{2}[Nn]|[Mm][Ii][Dd][Nn][Ii][Gg][Hh][Tt])$|[$][{]\"}"
#define DAYS_SCHEMA "{\"type\":[\"string\",\"array\"],\"items\":{\"type\":\"string\"}}"
#define ZONE_SCHEMA "{\"type\":\"string\"}"

static const char *const day_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};

static const char *read_line(struct option_reader *reader, const struct node *node, const char *key)
{
    return text_one_line(reader->arena, option_read_text(reader, node, key));
}

static const struct {
    const char *name;
    unsigned days;
} day_groups[] = {
    {"weekday", 0x1F}, {"weekend", 0x60}, {"every day", EVERY_DAY}, {"daily", EVERY_DAY}};

static const struct pair zone_abbreviations[] = {
    {"EST EDT ET", "America/New_York"},
    {"CST CDT CT", "America/Chicago"},
    {"MST MDT MT", "America/Denver, or America/Phoenix"},
    {"PST PDT PT", "America/Los_Angeles"},
    {"GMT BST", "Europe/London, or UTC"},
    {"CEST", "Europe/Berlin"},
    {"AEST AEDT", "Australia/Sydney"},
};

/* Takes the word in any case, and the spaces after it. */
static bool take(const char **text, const char *word)
{
    if (!text_starts_like(*text, word))
        return false;
    *text += strlen(word);
    *text += strspn(*text, " ");
    return true;
}

/* Takes a day's name, or three or more of its first letters, and a plural's s. Gives -1 if there is
 * none. */
static int take_day(const char **text)
{
    size_t length = 0;

    while (isalpha((unsigned char)(*text)[length]))
        length++;
    size_t singular = length - (length > 3 && tolower((unsigned char)(*text)[length - 1]) == 's');
    for (int day = 0; day < 7 && length >= 3; day++) {
        if (strncasecmp(*text, day_names[day], singular) == 0) {
            *text += length;
            *text += strspn(*text, " ");
            return day;
        }
    }
    return -1;
}

/* "mon", "fri-mon" or "weekdays". */
static bool take_days(const char **text, unsigned *days)
{
    for (size_t i = 0; i < COUNT_OF(day_groups); i++) {
        if (take(text, day_groups[i].name)) {
            if ((*text)[-1] != ' ')
                take(text, "s");
            *days |= day_groups[i].days;
            return true;
        }
    }
    int first = take_day(text), last = first;
    if (take(text, "-") || take(text, "–") || take(text, "..") || take(text, "to "))
        last = take_day(text);
    if (first < 0 || last < 0)
        return false;
    for (int day = first; day != last; day = (day + 1) % 7)
        *days |= 1U << day;
    *days |= 1U << last;
    return true;
}

/* "sat, sun", "sat and sun" or "mon wed fri". */
static bool parse_days(const char *text, unsigned *days)
{
    while (take_days(&text, days)) {
        if (!*text)
            return true;
        take(&text, ",");
        take(&text, "and ");
    }
    return false;
}

static bool read_days(struct option_reader *reader, const struct node *node, void *field)
{
    unsigned *days = field;
    bool ok = true;

    if (node_length(node) == 0)
        return diagnose(reader->diagnostics, node->at,
                        "\"days\" is empty; leave it out to mean every day");
    for (size_t i = 0; i < node_length(node); i++) {
        const struct node *item = node_item(node, i);
        const char *text = read_line(reader, item, "days");
        if (!text)
            ok = false;
        else if (!option_is_placeholder(text) && !parse_days(text, days))
            ok = diagnose(
                reader->diagnostics, item->at,
                "\"%s\" is not a day such as mon, a range such as mon-fri, weekdays or weekends",
                text);
    }
    return ok;
}

/* "9:00", "09:00" or "09:00:30", up to "24:00"; or "9am", "5:30 PM", "noon" or "midnight". */
static bool parse_time(const char *text, int64_t *time)
{
    if (strcasecmp(text, "noon") == 0 || strcasecmp(text, "midnight") == 0) {
        *time = strcasecmp(text, "noon") == 0 ? NOON : 0;
        return true;
    }
    size_t digits = strspn(text, "0123456789");
    const char *half = strpbrk(text, "AaPp");
    if (digits < 1 || digits > 2 || (text[digits] != ':' && !half))
        return false;

    *time = (digits == 2 ? (text[0] - '0') * 10 + text[1] - '0' : text[0] - '0') * HOUR;
    text += digits;
    for (int64_t unit = MINUTE; (*text == ':' || (half && *text == '.')) && unit >= SECOND;
         unit /= 60, text += 3) {
        if (text[1] < '0' || text[1] > '5' || !isdigit((unsigned char)text[2]))
            return false;
        *time += ((text[1] - '0') * 10 + text[2] - '0') * unit;
    }
    if (!half)
        return *text == '\0' && *time <= DAY;
    if (text + strspn(text, " ") != half || *time < HOUR || *time >= NOON + HOUR)
        return false;
    *time = *time % NOON + (tolower((unsigned char)*half) == 'p' ? NOON : 0);
    text = half + 1 + (half[1] == '.');
    return strcasecmp(text, "m") == 0 || strcasecmp(text, "m.") == 0;
}

static bool read_time(struct option_reader *reader, const struct node *node, void *field)
{
    const char *text = read_line(reader, node, "a time of day");

    if (!text)
        return false;
    return option_is_placeholder(text) || parse_time(text, field) ||
           diagnose(
               reader->diagnostics, node->at,
               "\"%s\" is not a time of day from \"00:00\" to \"24:00\", or such as 9am or 5:30pm",
               text);
}

/* The zone that an abbreviation most often stands for, or NULL. */
static const char *zone_meant(struct arena *arena, const char *name)
{
    const char *word = arena_printf(arena, " %s ", name);
    for (size_t i = 0; i < COUNT_OF(zone_abbreviations); i++)
        if (strcasestr(arena_printf(arena, " %s ", zone_abbreviations[i].name), word))
            return zone_abbreviations[i].value;
    return NULL;
}

static void warn_of_fixed_zone(struct option_reader *reader, const struct node *node,
                               const char *name)
{
    const char *meant = zone_meant(reader->arena, name), *gmt = strcasestr(name, "GMT");
    if (meant)
        diagnose_warning(reader->diagnostics, node->at,
                         "\"%s\" has no summer time, so it is an hour off for much of the year; "
                         "write %s",
                         name, meant);
    else if (gmt && strpbrk(gmt, "123456789"))
        diagnose_warning(reader->diagnostics, node->at,
                         "\"%s\" is %s UTC, whatever its sign suggests, and has no summer time; "
                         "name a city, as in Europe/Berlin",
                         name, strchr(gmt, '+') ? "behind" : "ahead of");
}

static bool read_zone(struct option_reader *reader, const struct node *node, void *field)
{
    const struct surroundings *outside = reader->surroundings;
    const struct zone **zone = field;
    struct buffer file = {0};

    const char *name = read_line(reader, node, "zone");
    if (!name)
        return false;
    if (option_is_placeholder(name) || strcasecmp(name, "UTC") == 0 ||
        strcasecmp(name, "Etc/UTC") == 0)
        return true;

    char *path = arena_strdup(reader->arena, name);
    for (char *space = path; (space = strchr(space, ' '));)
        *space = '_';
    bool found = zone_name_is_valid(path) && outside && outside->read_zone &&
                 outside->read_zone(outside->context, path, &file);
    if (found)
        *zone = zone_parse(reader->arena, buffer_text(&file), file.length);
    buffer_free(&file);

    if (!found)
        return diagnose(reader->diagnostics, node->at,
                        "unknown time zone \"%s\"; use an IANA name such as %s, and "
                        "have tzdata installed",
                        name, text_or(zone_meant(reader->arena, name), "Europe/Berlin"));
    warn_of_fixed_zone(reader, node, name);
    return *zone || diagnose(reader->diagnostics, node->at,
                             "the file of time zone \"%s\" is damaged, too old, or counts leap "
                             "seconds",
                             name);
}

const struct option_spec window_options[] = {
    {OPTION("days", CUSTOM, struct window, days), .read = read_days, .schema = DAYS_SCHEMA,
     .help = "The days on which it opens, such as [mon-fri]; every day if left out."},
    {OPTION("from", CUSTOM, struct window, from), .read = read_time, .schema = TIME_SCHEMA,
     .flags = OPTION_REQUIRED, .help = "The time of day at which it opens."},
    {OPTION("to", CUSTOM, struct window, to), .read = read_time, .schema = TIME_SCHEMA,
     .flags = OPTION_REQUIRED, .help = "When it closes; on the next day if that is before from."},
    {OPTION("zone", CUSTOM, struct window, zone), .read = read_zone, .schema = ZONE_SCHEMA,
     .help = "An IANA time zone; UTC if left out."},
    {0},
};

/* Whether a time may be only a stand-in for a variable that is not set here. */
static bool may_be_unset(const struct option_reader *reader, const struct node *node)
{
    return reader->lenient && strstr(node->text, "${");
}

/* From 9:00 to 5:00 is twenty hours. A leading zero shows a 24-hour clock, so with one only a
 * window as long as that is doubted. */
static void warn_of_afternoon(struct option_reader *reader, const struct node *to,
                              const struct window *window)
{
    int64_t length = window->to + DAY - window->from;
    const char *text = read_line(reader, to, "to");
    if (window->to >= window->from || window->to < HOUR || window->from >= NOON + HOUR ||
        strpbrk(text, "Mm") || (text[0] == '0' && length < SUSPECT_LENGTH) || window->to >= NOON)
        return;
    text += text[0] == '0';
    diagnose_warning(reader->diagnostics, to->at,
                     "window \"%s\" is open for %s, until %s the next morning; write \"%d%s\" for "
                     "the afternoon, or \"%sam\" if that is meant",
                     window->name, duration_format(length).text, text,
                     (int)((window->to + NOON) / HOUR), strchr(text, ':'), text);
}

bool window_read(struct option_reader *reader, const struct node *node, struct window *window)
{
    if (node->type != NODE_MAP)
        return diagnose(reader->diagnostics, node->at,
                        "window \"%s\" needs times, as in {from: \"08:00\", to: \"19:00\"}",
                        window->name);
    if (!options_read(reader, node, window_options, window))
        return false;
    if (!window->days)
        window->days = EVERY_DAY;
    if (window->from == DAY)
        return diagnose(reader->diagnostics, node_get(node, "from")->at,
                        "a window cannot open at 24:00; write \"00:00\" and name the next day");
    if (window->from == window->to && !may_be_unset(reader, node_get(node, "from")) &&
        !may_be_unset(reader, node_get(node, "to")))
        return diagnose(reader->diagnostics, node->at,
                        "window \"%s\" closes as it opens; whole days are from \"00:00\" to "
                        "\"24:00\"",
                        window->name);
    if (!may_be_unset(reader, node_get(node, "to")))
        warn_of_afternoon(reader, node_get(node, "to"), window);
    return true;
}

const struct window *window_read_name(struct option_reader *reader, const struct node *node,
                                      const char *key)
{
    const struct windows *windows = reader->windows;
    size_t count = windows ? windows->count : 0;
    struct strings known = {0};

    const char *name = option_read_text(reader, node, key);
    if (!name)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(windows->items[i].name, name))
            return &windows->items[i];
    }
    for (size_t i = 0; i < count; i++)
        strings_add(reader->arena, &known, windows->items[i].name);
    diagnose_unknown(reader->diagnostics, node->at, "window", name, known.items, known.count);
    return NULL;
}

static const struct option_spec cadence_options[] = {
    {OPTION("at", CUSTOM, struct cadence, at), .read = read_time, .flags = OPTION_REQUIRED},
    {OPTION("days", CUSTOM, struct cadence, days), .read = read_days},
    {OPTION("zone", CUSTOM, struct cadence, zone), .read = read_zone},
    {0},
};

const char cadence_schema[] =
    "{\"type\":[\"string\",\"object\"],\"additionalProperties\":false,\"required\":[\"at\"],"
    "\"properties\":{\"at\":" TIME_SCHEMA ",\"days\":" DAYS_SCHEMA ",\"zone\":" ZONE_SCHEMA "}}";

const struct cadence *cadence_read(struct option_reader *reader, const struct node *node)
{
    static const struct option_spec interval = {
        .name = "digest", .type = OPTION_DURATION, .min = 1};
    struct cadence *cadence = ARENA_NEW(reader->arena, struct cadence);

    bool ok = node->type == NODE_MAP
                  ? options_read(reader, node, cadence_options, cadence)
                  : option_read_value(reader, node, &interval, &cadence->interval);
    if (!cadence->days)
        cadence->days = EVERY_DAY;
    return ok ? cadence : NULL;
}
