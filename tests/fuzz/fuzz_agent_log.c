/* tfc-agent's log. How its bytes are cut into pieces changes nothing. */
#include "fuzz.h"
#include "tfbell/rules/agent_log.h"

static void note(const struct tf_event *event, void *out)
{
    struct buffer json = {0};
    tf_event_write(&json, NULL, event);
    check_json(json.data);
    buffer_add(out, json.data);
    buffer_free(&json);
}

static const char *read_log(struct arena *arena, const char *bytes, size_t length, size_t piece)
{
    struct buffer events = {0};
    struct agent_stream stream = {0};
    const char *life = length % 2 ? "life" : NULL;
    struct agent_log *log = agent_log_new(&(struct agent_log_options){
        .host = "host", .life = life, .emit = note, .context = &events});
    for (size_t at = 0; at < length; at += piece)
        agent_log_feed(log, &stream, bytes + at, length - at < piece ? length - at : piece,
                       FUZZ_NOW);
    agent_log_end_stream(log, &stream, FUZZ_NOW);
    agent_log_settle(log);
    if (life)
        agent_log_exit(log, length % 3 == 0, "Exited with status 1", FUZZ_NOW);
    agent_log_free(log);
    return buffer_finish(&events, arena);
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    const char *whole = read_log(arena, bytes, length, length);
    CHECK(text_equal(whole, read_log(arena, bytes, length, 1 + length % 7)));
}
