/* The report of a drift check, for a person or for a program. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_resources(struct arena *arena, const struct tf_event *event)
{
    for (size_t i = 0; i < event->resources.count; i++) {
        const struct resource *resource = &event->resources.items[i];
        const char *outside = resource_outside_words(arena, resource);
        printf("  %-7s %s%s%s%s\n", resource->action, resource->address,
               resource->attributes.count ? ": " : "",
               strings_join(arena, &resource->attributes, ", "),
               outside ? arena_printf(arena, " (%s)", outside) : "");
    }
    const int64_t *counts = event->counts;
    int64_t unlisted = counts[COUNT_DRIFTED] - (int64_t)event->resources.count;
    if (unlisted > 0)
        printf("  … and %" PRId64 " more\n", unlisted);
    if (counts[COUNT_ADD] > 0 || counts[COUNT_CHANGE] > 0 || counts[COUNT_DESTROY] > 0)
        printf("An apply would add %" PRId64 ", change %" PRId64 " and destroy %" PRId64 ".\n",
               counts[COUNT_ADD], counts[COUNT_CHANGE], counts[COUNT_DESTROY]);
}

static void print_failure(struct arena *arena, const struct tf_event *event)
{
    puts(event->message);
    char *errors = arena_strdup(arena, pairs_get(&event->labels, LABEL_ERROR));
    for (const char *line; (line = strsep(&errors, "\n"));)
        printf("  %s\n", line);
}

static void print_verdict(struct arena *arena, const struct drift_verdict *verdict)
{
    const struct tf_event *event = &verdict->shown;
    const char *place = text_or(tf_event_place(arena, event), "the plan");
    /* "Cleared" would claim that there had been some. */
    if (event->kind == KIND_DRIFT_CLEARED)
        printf("No drift in %s\n", place);
    else if (event->kind == KIND_ASSESSMENT_RECOVERED)
        printf("Nothing to change in the part of %s that was planned\n", place);
    else
        puts(tf_event_headline(arena, event));

    if (event->kind == KIND_ASSESSMENT_FAILED)
        print_failure(arena, event);
    else
        print_resources(arena, event);
    if (verdict->ignored)
        printf("ignore_drift took out %s.\n", text_one_line(arena, verdict->ignored));
    if (tf_event_has_flag(event, LABEL_PARTIAL))
        puts("The plan is partial: what it did not look at stays as it was.");
    for (size_t i = 0; i < verdict->failed_checks.count; i++)
        printf("Check failed: %s\n", text_one_line(arena, verdict->failed_checks.items[i]));
}

static void print_helm_note(void)
{
    puts("Hand edits to the objects of a helm_release cannot be seen without the Helm provider's "
         "`manifest` experiment.");
}

void drift_report_text(struct arena *arena, const struct drift_verdict *verdict)
{
    print_verdict(arena, verdict);
    if (verdict->has_opaque_release)
        print_helm_note();
}

static void print_row(const struct drift_verdict *verdict, int width)
{
    const struct tf_event *event = &verdict->shown;
    int64_t drifted = event->counts[COUNT_DRIFTED], checks = (int64_t)verdict->failed_checks.count;
    printf("%-*s  ", width, text_or(event->workspace, "?"));
    if (event->kind == KIND_DRIFT_DETECTED)
        printf("drifted: %" PRId64 " resource%s", drifted, text_plural(drifted));
    else
        printf(event->kind == KIND_ASSESSMENT_FAILED ? "failed" : "clean");
    if (tf_event_has_flag(event, LABEL_PARTIAL))
        printf(", partial");
    if (checks > 0)
        printf(", %" PRId64 " check%s failing", checks, text_plural(checks));
    putchar('\n');
}

void drift_report_table(struct arena *arena, const struct drift_verdict *verdicts, size_t count,
                        size_t shared)
{
    size_t width = strlen("WORKSPACE"), drifted = 0, failed = 0;
    bool has_opaque_release = false;
    for (size_t i = 0; i < count; i++) {
        const struct tf_event *event = &verdicts[i].shown;
        if (width < strlen(text_or(event->workspace, "")))
            width = strlen(event->workspace);
        drifted += event->kind == KIND_DRIFT_DETECTED;
        failed += event->kind == KIND_ASSESSMENT_FAILED;
        has_opaque_release |= verdicts[i].has_opaque_release;
        if (event->kind != KIND_DRIFT_CLEARED || verdicts[i].failed_checks.count > 0) {
            print_verdict(arena, &verdicts[i]);
            putchar('\n');
        }
    }
    printf("%-*s  RESULT\n", (int)width, "WORKSPACE");
    for (size_t i = 0; i < count; i++)
        print_row(&verdicts[i], (int)width);
    printf("\n%zu checked: %zu drifted, %zu failed.", count, drifted, failed);
    if (shared > 0)
        printf(" %zu shared module%s skipped.", shared, text_plural((int64_t)shared));
    putchar('\n');
    if (has_opaque_release)
        print_helm_note();
}

void drift_report_json(struct arena *arena, const struct tf_event *event)
{
    struct tf_event titled = *event;
    titled.title = tf_event_headline(arena, event);
    struct buffer out = {0};
    tf_event_write(&out, NULL, &titled);
    puts(buffer_finish(&out, arena));
}
