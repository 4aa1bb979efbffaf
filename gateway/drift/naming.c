/* Names, tags, labels and links, from the command line. */
#include "naming.h"

#include <openssl/rand.h>
#include <string.h>

#include "directory.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

static bool read_label(const struct invocation *invocation, const char *text,
                       struct tf_event *event)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text) {
        command_misused(invocation, "--label takes KEY=VALUE, such as team=web");
        return false;
    }
    const char *key = arena_strndup(invocation->arena, text, (size_t)(equals - text));
    if (TEXT_IS_ONE_OF(key, LABEL_ERROR, LABEL_LATE, LABEL_TARGETED, LABEL_REFRESH_ONLY,
                       LABEL_PARTIAL, LABEL_BASELINE, LABEL_FOLDER, LABEL_FOLDER_LINK,
                       LABEL_TF_WORKSPACE)) {
        command_misused(invocation, "the label \"%s\" is tfbell's own; choose another key", key);
        return false;
    }
    pairs_set(invocation->arena, &event->labels, key, equals + 1);
    return true;
}

bool naming_read(const struct invocation *invocation, struct tf_event *event)
{
    struct arena *arena = invocation->arena;
    for (size_t i = 0; i < invocation->flags.count; i++) {
        const char *name = invocation->flags.items[i].name;
        const char *value = text_repaired(arena, invocation->flags.items[i].value);
        if (text_equal(name, "workspace"))
            event->workspace = text_or(value, NULL);
        else if (text_equal(name, "organization"))
            event->organization = value;
        else if (text_equal(name, "link"))
            event->url = text_or(value, NULL);
        else if (text_equal(name, "tag"))
            strings_add_once(arena, &event->tags, value);
        else if (text_equal(name, "label") && !read_label(invocation, value, event))
            return false;
    }
    if (!event->url || text_is_web_url(event->url))
        return true;
    command_misused(invocation, "--link takes a URL that starts with https:// or http://");
    return false;
}

void naming_default(struct arena *arena, struct tf_event *event, const char *name,
                    const char *directory)
{
    if (event->workspace)
        return;
    event->workspace = name;
    directory_label(arena, directory, event);
}

void naming_admit(struct arena *arena, struct tf_event *event)
{
    unsigned char noise[16];
    CHECK(RAND_bytes(noise, sizeof noise) == 1);
    tf_event_admit(arena, event, DRIFT_SOURCE, hash_bytes(noise, sizeof noise).text, clock_now());
}
