/* tfc-agent's vocabulary. Its errors quote signed URLs and whatever a run printed, so free text is
 * only searched and never copied. */
#include "meaning.h"

#include <string.h>

#define MAX_NAME 128
#define MAX_SUMMARY 200

static const struct {
    const char *module; /* NULL for any */
    const char *start;
    enum agent_meaning meaning;
} messages[] = {
    {"agent", "Starting", MEANS_STARTING},
    {"core", "Starting", MEANS_STARTING},
    {NULL, "Agent registered successfully", MEANS_REGISTERED},
    {NULL, "Waiting for next job", MEANS_IDLE},
    {NULL, "Job received", MEANS_JOB_RECEIVED},
    {NULL, "Handling run", MEANS_JOB_HANDLED},
    {NULL, "Finished handling", MEANS_JOB_FINISHED},
    {"agent", "Shutting down", MEANS_STOPPED},
};

/* The most telling first. */
static const char *const reasons[] = {
    "Agent token invalid",
    "no space left on device",
    "cannot allocate memory",
    "too many open files",
    "permission denied",
    "certificate signed by unknown authority",
    "certificate has expired",
    "no such host",
    "connection refused",
    "connection reset",
    "network is unreachable",
    "i/o timeout",
    "context deadline exceeded",
    "signal: killed",
    "failed running terraform init",
    "failed running terraform plan",
    "failed running terraform apply",
};

static bool tells_of_a_failed_job(const struct agent_line *line)
{
    const char *message = line->message;
    return (text_starts_with(message, "Finished handling") && strstr(message, "with error")) ||
           text_starts_with(message, "Failed handling run") ||
           text_starts_with(message, "Failed handling job") ||
           strcasestr(line->text, "failed running terraform");
}

static bool is_harmless(const struct agent_line *line)
{
    /* Before 1.19.0 an HTTP 201 was logged as an error. */
    if (text_starts_with(line->message, "Unexpected HTTP response code"))
        return text_starts_with(pairs_get(&line->keys, "status"), "2");
    /* Go's words for a request that the program itself called off, as when it is told to stop. */
    return text_ends_with(text_or(pairs_get(&line->keys, "error"), line->message),
                          "context canceled");
}

enum agent_meaning agent_line_meaning(const struct agent_line *line)
{
    /* Trace has Terraform's own output; `notice` has the vendor's announcements. */
    if (line->level == AGENT_TRACE || text_equal(line->module, "notice"))
        return MEANS_NOTHING;
    /* Before 1.17.0 some fatal errors were logged as debug. */
    if (!text_equal(line->module, "terraform") && strcasestr(line->text, "Agent token invalid"))
        return MEANS_ERROR;
    if (line->level == AGENT_DEBUG)
        return MEANS_NOTHING;
    if (tells_of_a_failed_job(line))
        return MEANS_JOB_FAILED;
    if (line->level == AGENT_ERROR)
        return is_harmless(line) ? MEANS_NOTHING : MEANS_ERROR;

    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (text_starts_with(line->message, messages[i].start) &&
            (!messages[i].module || (text_equal(line->module, messages[i].module) &&
                                     text_equal(line->message, messages[i].start))))
            return messages[i].meaning;
    return MEANS_PROGRESS;
}

const char *agent_line_name(const struct agent_line *line, const char *key)
{
    const char *value = pairs_get(&line->keys, key);
    return value && strlen(value) <= MAX_NAME && !strstr(value, "://") ? value : NULL;
}

/* Go appends what varies to what does not, so the words end at the first that is not plain. */
static size_t plain_length(const char *message)
{
    size_t plain = strspn(message, CAPITALS SMALL_LETTERS " ,'-");
    const char *rest = message + plain;
    bool ends_a_word = !*rest || (strchr(":.;", *rest) && (!rest[1] || rest[1] == ' '));
    while (!ends_a_word && plain > 0 && message[plain - 1] != ' ')
        plain--;
    while (plain > 0 && message[plain - 1] == ' ')
        plain--;
    return plain < MAX_SUMMARY ? plain : MAX_SUMMARY;
}

static bool consists_of(const char *text, const char *letters, size_t limit)
{
    return text && !text[strspn(text, letters)] && strlen(text) <= limit;
}

const char *agent_line_summary(struct arena *arena, const struct agent_line *line)
{
    struct buffer out = {0};
    buffer_add_bytes(&out, line->message, plain_length(line->message));
    if (out.length == 0)
        buffer_add(&out, "See the agent's log");

    const char *method = pairs_get(&line->keys, "method");
    const char *status = pairs_get(&line->keys, "status");
    if (consists_of(status, "0123456789", 3))
        buffer_printf(&out, ": status %s", status);
    if (consists_of(method, CAPITALS, strlen("OPTIONS")))
        buffer_printf(&out, " (%s)", method);
    return buffer_finish(&out, arena);
}

const char *agent_line_reason(const struct agent_line *line)
{
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcasestr(line->text, reasons[i]))
            return reasons[i];
    return NULL;
}
