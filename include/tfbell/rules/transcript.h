/* What a plan or an apply did, as far as its output tells. It keeps names but no values. */
#pragma once

#include "tfbell/rules/plan.h"

/* All zeroes, but for the arena, is an empty one. */
struct transcript {
    struct arena *arena;
    struct resources changes; /* the first of those planned, without attributes */
    int64_t change_count;
    struct resources outside; /* the first of those changed outside Terraform */
    struct plan_notes notes;

    bool has_planned, has_applied; /* it printed that summary */
    int64_t planned[COUNT_DESTROY + 1], applied[COUNT_DESTROY + 1];
    bool began_planning, began_applying;
    /* What came before the last apply's summary, since a script may plan again afterwards. */
    struct {
        bool was_planned, is_refresh_only;
        bool is_json; /* which does not tell whether a plan is refresh-only */
    } last_apply;
    bool was_called_off; /* by an interrupt, or at the prompt */

    bool awaits_check; /* the place of a failed assertion is still to come */
};

/* Take a line of text without colour, or a message of the -json stream. */
void transcript_take_text(struct transcript *transcript, const char *line);
void transcript_take_json(struct transcript *transcript, const cJSON *message);

/* As plan_reader_finish, for a plan of which there is no file. */
bool transcript_read_plan(const struct transcript *transcript, bool refresh_only,
                          struct tf_event *event, struct error *error);

/* "aws_instance.web", of "module.a.module.b[0].aws_instance.web". */
const char *transcript_without_modules(const char *address);
