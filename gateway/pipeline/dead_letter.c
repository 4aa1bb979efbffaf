/* The end of a dead delivery: it is discarded, or queued anew. */
#include <string.h>

#include "tfbell/gateway/pipeline.h"
#include "tfbell/rules/history.h"

struct store_item dead_letter_keep(struct arena *arena, const struct store_item *item)
{
    return (struct store_item){
        .id = item->id,
        .queue = arena_strdup(arena, item->queue),
        .lane = arena_strdup(arena, item->lane),
        .body = arena_strdup(arena, item->body),
        .entry = item->entry,
    };
}

const char *dead_letter_prepare(struct arena *arena, struct ledger *ledger,
                                const struct store_item *item, bool retry,
                                struct store_commit *commit)
{
    const char *destination = item->queue + strlen(QUEUE_OF_DESTINATION);
    struct notice notice = {0};
    struct error ignored;
    notice_decode(ledger->arena, item->body, &notice, &ignored);
    const char *why_not = retry ? decide_revive(ledger, destination, &notice) : NULL;
    bool requeue = retry && !why_not;

    *ARRAY_ADD(arena, &commit->settlements) = (struct store_settlement){
        .queue = item->queue,
        .id = item->id,
        .fate = STORE_DISCARD,
        .note = history_note(arena, notice.id, ledger->now, 0, requeue ? "requeued" : "discarded",
                             why_not),
    };
    if (requeue)
        *ARRAY_ADD(arena, &commit->pushes) = (struct store_push){
            .queue = item->queue,
            .lane = item->lane,
            .body = notice_encode(arena, &notice),
            .solo = notice.always || notice.members.count > 0,
            .entry = item->entry,
        };
    return why_not;
}
