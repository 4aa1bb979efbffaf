/* tfbell send: posts a payload as HCP Terraform would. */
#include <stdio.h>

#include "gateway/client/post.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/file.h"

#define TIMEOUT (30 * SECOND)

static void print_answer(struct arena *arena, const struct http_reply *reply)
{
    const char *line =
        text_one_line(arena, text_from_bytes(arena, reply->body, reply->body_length));
    if (*line)
        puts(line);
}

static int run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct post_target target;
    struct error error;
    if (!post_url(invocation))
        return command_misused(invocation, "give --url, or set TFBELL_URL");
    if (!post_target_read(invocation, &target, &error))
        return command_fail(invocation, "%s", error.text);

    struct buffer file = {0};
    bool was_read = file_read(invocation->operands.items[0], HTTP_MAX_BODY, &file, &error);
    size_t length = file.length;
    const char *body = buffer_finish(&file, arena);
    if (!was_read)
        return command_fail(invocation, "%s", error.text);

    struct http_reply reply =
        post_and_wait(arena, &target, post_as_tfc(arena, &target, body, length), TIMEOUT);
    print_answer(arena, &reply);
    if (post_succeeded(&reply, &error))
        return EXIT_DONE;
    bool lacks_secret = reply.status == 401 && !target.secret;
    return command_fail(invocation, "%s%s", error.text,
                        lacks_secret ? "; set TFBELL_SECRET or TFBELL_SECRET_FILE" : "");
}

static const struct flag flags[] = {FLAG_URL, {0}};

const struct command command_send = {
    .name = "send",
    .usage = "[--url URL] PAYLOAD",
    .summary = "Sign a payload as HCP Terraform would, and post it",
    .details = "Prints the answer, and fails unless that is a 2xx. A PAYLOAD of - is standard "
               "input.\n" POST_DETAILS,
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
