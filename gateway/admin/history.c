/* The history as it is stored, oldest first, for `tfbell backtest --address`. */
#include "routes.h"

static void on_page(const struct store_reply *reply, void *context)
{
    struct call *call = context;
    if (call_failed(call, reply))
        return;
    call_open_list(call);
    for (size_t i = 0; i < reply->entries.count; i++) {
        json_open(&call->out, NULL, '{');
        json_put_time(&call->out, "time", reply->entries.items[i].time);
        json_put_string(&call->out, "entry", reply->entries.items[i].body);
        json_close(&call->out, '}');
    }
    call_answer_list(call, reply->cursor ? log_number(reply->cursor).text : NULL);
}

void history_list(struct call *call)
{
    struct store_search search = {.oldest_first = true, .limit = call->limit};
    if (call->cursor && !call_parse_number(call->cursor, &search.cursor))
        call_refuse_cursor(call);
    else
        store_search(admin_db(call->admin, false)->store, search, on_page, call);
}
