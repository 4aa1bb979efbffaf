/* Each line is read as Terraform would have printed it alone and under -no-color. */
#include "output.h"

#include <ctype.h>
#include <string.h>

#define MAX_LINE (256 << 10)
#define MAX_LISTING 10000
#define FRAME "│ "                /* beside a framed diagnostic */
#define TIME_FORM "00:00:00.000 " /* starts a line of Terragrunt's log */
#define LEVEL_WIDTH 7

struct terraform_output terraform_output_of(struct arena *arena)
{
    return (struct terraform_output){.errors.arena = arena, .transcript.arena = arena};
}

static const char *plain(char *line)
{
    char *out = line;
    for (const char *at = text_strip_colours(line); *at; at++)
        if (*at != '\r')
            *out++ = *at;
    *out = '\0';
    return line;
}

static bool starts_with_time(const char *line)
{
    for (const char *form = TIME_FORM; *form; form++, line++)
        if (*form == '0' ? !isdigit((unsigned char)*line) : *line != *form)
            return false;
    return strlen(line) >= LEVEL_WIDTH;
}

/* Of "08:15:02.331 STDERR [unit] tofu: text". Gives NULL for Terragrunt's chatter. */
static const char *without_log_prefix(const char *line)
{
    if (!starts_with_time(line))
        return line;
    const char *level = line + strlen(TIME_FORM), *text = level + LEVEL_WIDTH;
    if (*text == '[' && strstr(text, "] "))
        text = strstr(text, "] ") + strlen("] ");
    if (text_starts_with(level, "ERROR"))
        return text_equal(text, "error occurred:") ? NULL : text;
    size_t program = strcspn(text, ": ");
    if (!text_starts_with(level, "STD"))
        return NULL;
    return text_starts_with(text + program, ": ") ? text + program + strlen(": ") : text;
}

static void take_line(struct terraform_output *output, struct arena *scratch, bool is_stderr,
                      const char *line)
{
    struct arena *arena = output->errors.arena;
    const cJSON *message = *line == '{' ? json_try(scratch, line, strlen(line)) : NULL;
    if (message) {
        drift_errors_take_json(&output->errors, scratch, message);
        transcript_take_json(&output->transcript, message);
        return;
    }
    if (text_starts_with(line, FRAME))
        line += strlen(FRAME);
    if (is_stderr && !output->errors.first_words && line[strspn(line, " \t")])
        output->errors.first_words = arena_strdup(arena, line);
    if (!is_stderr && *line && output->listing && output->listing->count < MAX_LISTING)
        strings_add(arena, output->listing, arena_strdup(arena, line));
    drift_errors_take_text(&output->errors, scratch, line);
    transcript_take_text(&output->transcript, line);
}

static void end_line(struct terraform_output *output, bool is_stderr)
{
    struct arena *scratch = arena_new();
    struct buffer *unended = &output->unended[is_stderr];
    const char *line =
        without_log_prefix(plain(text_from_bytes(scratch, buffer_text(unended), unended->length)));
    buffer_free(unended);
    if (line)
        take_line(output, scratch, is_stderr, line);
    arena_free(scratch);
}

void terraform_output_take(struct terraform_output *output, bool is_stderr, const char *bytes,
                           size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n')
            end_line(output, is_stderr);
        else if (output->unended[is_stderr].length < MAX_LINE)
            buffer_add_char(&output->unended[is_stderr], bytes[i]);
    }
}

const char *terraform_output_finish(struct terraform_output *output, bool failed)
{
    end_line(output, false);
    end_line(output, true);
    return drift_errors_finish(&output->errors, failed);
}
