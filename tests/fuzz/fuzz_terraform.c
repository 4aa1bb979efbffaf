/* What Terraform prints, as text or under -json; the same bytes as an error that is to get its
 * `labels.cause`; and as a module's code. */
#include "fuzz.h"
#include "gateway/drift/output.h"
#include "tfbell/rules/module.h"

static const char *read_output(struct arena *arena, const char *bytes, size_t length, size_t piece)
{
    struct terraform_output output = terraform_output_of(arena);
    for (size_t at = 0; at < length; at += piece)
        terraform_output_take(&output, length % 2, bytes + at,
                              length - at < piece ? length - at : piece);
    const char *errors = terraform_output_finish(&output, true);
    check_text(errors);

    struct tf_event event = tf_event_of(KIND_DRIFT_DETECTED);
    struct error error = {""};
    if (transcript_read_plan(&output.transcript, length % 3 == 0, &event, &error))
        CHECK(event.counts[COUNT_DRIFTED] >= (int64_t)event.resources.count);
    else
        check_error(&error);
    pairs_set(arena, &event.labels, LABEL_ERROR, errors);
    tf_event_admit(arena, &event, "drift", "plan", FUZZ_NOW);
    check_event(arena, &event);
    return arrival_encode(arena, &(struct arrival){.event = event});
}

/* A cause holds no quoted text, and nothing but ASCII and its mark for a gap. */
static void check_cause(struct arena *arena, const char *text)
{
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    event.workspace = "web";
    pairs_set(arena, &event.labels, LABEL_ERROR, text);
    cause_label(arena, &event);
    const char *cause = pairs_get(&event.labels, LABEL_CAUSE);
    check_text(cause);
    for (const char *at = text_or(cause, ""); *at; at += text_starts_with(at, "…") ? 3 : 1)
        CHECK(text_starts_with(at, "…") || (*at >= ' ' && *at < 0x7F && !strchr("\"`=/@", *at)));
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    const char *whole = read_output(arena, bytes, length, length);
    CHECK(text_equal(whole, read_output(arena, bytes, length, 1 + length % 7)));
    check_cause(arena, fuzz_text(arena, bytes, length));

    struct module_code code = {0};
    module_read_hcl(arena, &code, bytes);
    module_read_json(arena, &code, bytes);
}
