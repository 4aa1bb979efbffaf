/* Reading a payload file, for `explain` and for rule tests. */
#include "payload.h"

#include "tfbell/gateway/file.h"

static const struct source *pick_source(struct arena *arena, const struct config *config,
                                        const char *name)
{
    if (config->sources.count > 0)
        return name ? config_source(config, name) : config->sources.items;

    const struct source_type *type = source_types[0];
    struct source *source = ARENA_NEW(arena, struct source);
    *source = (struct source){
        .name = type->name, .type = type, .settings = arena_alloc(arena, type->settings_size)};
    return !name || text_equal(name, source->name) ? source : NULL;
}

enum source_result payload_read(struct arena *arena, const struct config *config,
                                const char *source, const char *path, int64_t now,
                                struct tf_events *events, struct error *error)
{
    const struct source *reader = pick_source(arena, config, source);
    if (!reader) {
        error_set(error, "%s has no source \"%s\"", config->path, source);
        return SOURCE_REFUSED;
    }
    struct buffer bytes = {0};
    bool was_read = file_read(path, HTTP_MAX_BODY, &bytes, error);
    struct http_request request = {.arena = arena, .method = "POST", .body_length = bytes.length};
    request.body = buffer_finish(&bytes, arena);
    if (!was_read)
        return SOURCE_REFUSED;

    enum source_result result = reader->type->parse(reader, &request, now, events, error);
    if (result != SOURCE_ACCEPTED)
        error_prefix(error, "%s", path);
    return result;
}
