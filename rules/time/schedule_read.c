/* Reads `windows` and `digest`: days, times of day and zones as people write them. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/schedule.h"
#include "zone.h"

#define TIME_SCHEMA "{\"type\":\"string\",\"pattern\":\"^[0-9]{1,2}(:[0-9]{2}){1,2}$|[$][{]\"}"
#define DAYS_SCHEMA "{\"type\":[\"string\",\"array\"],\"items\":{\"type\":\"string\"}}"
#define ZONE_SCHEMA "{\"type\":\"string\"}"

static const char *const day_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};

static const char *read_line(struct option_reader *reader, const struct node *node, const char *key)
{
    return text_one_line(reader->arena, option_read_text(reader, node, key));
}

static void skip_spaces(const char **text)
{
    *text += strspn(*text, " ");
}

/* Takes a day's name, or three or more of its first letters. Gives -1 if there is none. */
static int take_day(const char **text)
{
    size_t length = 0;

    skip_spaces(text);
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (int day = 0; day < 7 && length >= 3; day++) {
        if (strncasecmp(*text, day_names[day], length) == 0) {
            *text += length;
            skip_spaces(text);
            return day;
        }
    }
    return -1;
}

/* "mon", "fri-mon" or "sat, sun". */
static bool parse_days(const char *text, unsigned *days)
{
    do {
        int first = take_day(&text);
        int last = first;
        if (*text == '-') {
            text++;
            last = take_day(&text);
        }
        if (first < 0 || last < 0)
            return false;
        for (int day = first; day != last; day = (day + 1) % 7)
            *days |= 1U << day;
        *days |= 1U << last;
    } while (*text++ == ',');
    return text[-1] == '\0';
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
            ok = diagnose(reader->diagnostics, item->at,
                          "\"%s\" is not a day such as mon, or a range such as mon-fri", text);
    }
    return ok;
}

/* "9:00", "09:00" or "09:00:30", up to "24:00". */
static bool parse_time(const char *text, int64_t *time)
{
    size_t digits = strspn(text, "0123456789");
    if (digits < 1 || digits > 2 || text[digits] != ':')
        return false;

    *time = (digits == 2 ? (text[0] - '0') * 10 + text[1] - '0' : text[0] - '0') * HOUR;
    text += digits;
    for (int64_t unit = MINUTE; *text && unit >= SECOND; unit /= 60, text += 3) {
        if (text[0] != ':' || text[1] < '0' || text[1] > '5' || !isdigit((unsigned char)text[2]))
            return false;
        *time += ((text[1] - '0') * 10 + text[2] - '0') * unit;
    }
    return *text == '\0' && *time <= DAY;
}

static bool read_time(struct option_reader *reader, const struct node *node, void *field)
{
    const char *text = read_line(reader, node, "a time of day");

    if (!text)
        return false;
    return option_is_placeholder(text) || parse_time(text, field) ||
           diagnose(reader->diagnostics, node->at,
                    "\"%s\" is not a time of day from \"00:00\" to \"24:00\"", text);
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

    bool found = zone_name_is_valid(name) && outside && outside->read_zone &&
                 outside->read_zone(outside->context, name, &file);
    if (found)
        *zone = zone_parse(reader->arena, buffer_text(&file), file.length);
    buffer_free(&file);

    if (!found)
        return diagnose(reader->diagnostics, node->at,
                        "unknown time zone \"%s\"; use an IANA name such as Europe/Berlin, and "
                        "have tzdata installed",
                        name);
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
    return true;
}

const struct window *window_read_name(struct option_reader *reader, const struct node *node,
                                      const char *key, const struct windows *windows)
{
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
