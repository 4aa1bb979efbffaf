/* One pass at a time, and one page of it, so that a thousand refusals do not crowd out events. */
#include "backlog.h"

#define PAGE 100

static void read_page(struct backlog_pass *backlog, int64_t after);

static void check_page(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    const struct backlog_pass *backlog = context;
    for (size_t i = 0; i < backlog->page.count; i++)
        decide_held_up(ledger, backlog->destination, backlog->page.items[i].name,
                       backlog->page.items[i].value);
}

static void end_page(const struct store_reply *reply, void *context)
{
    struct backlog_pass *backlog = context;
    arena_free(backlog->arena);
    backlog->arena = NULL;
    if (reply->status == STORE_OK && backlog->last_id)
        read_page(backlog, backlog->last_id);
    else if (backlog->again)
        backlog_check(backlog);
}

static void on_page(const struct store_reply *reply, void *context)
{
    struct backlog_pass *backlog = context;
    struct arena *arena = backlog->arena;
    backlog->page = (struct pairs){0};
    backlog->last_id = reply->items.count == PAGE ? reply->items.items[PAGE - 1].id : 0;
    for (size_t i = 0; i < reply->items.count; i++) {
        const struct store_item *item = &reply->items.items[i];
        struct notice notice;
        struct error ignored;
        if (notice_decode(arena, item->body, &notice, &ignored))
            *ARRAY_ADD(arena, &backlog->page) =
                (struct pair){arena_strdup(arena, item->lane), notice.id};
    }
    if (backlog->page.count > 0 && !backlog->db->closing)
        db_transact(backlog->db, check_page, end_page, backlog);
    else
        end_page(reply, backlog);
}

static void read_page(struct backlog_pass *backlog, int64_t after)
{
    if (backlog->db->closing)
        return;
    backlog->arena = arena_new();
    const char *queue =
        arena_printf(backlog->arena, QUEUE_OF_DESTINATION "%s", backlog->destination);
    store_browse(backlog->db->store, queue, false, after, PAGE, on_page, backlog);
}

void backlog_check(struct backlog_pass *backlog)
{
    backlog->again = backlog->arena != NULL;
    if (!backlog->again)
        read_page(backlog, 0);
}
