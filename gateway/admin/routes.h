/* The API's handlers; docs/admin-api.md describes them. Each answers its call, now or later. */
#pragma once

#include "call.h"

/* The admin listener's http_handler, whose context is the admin. */
void router_handle(struct http_request *request, void *admin);
/* Answers and gives true if the request is for the status page or one of its files. */
bool page_serve(struct http_request *request);

void status_show(struct call *call);
void gauges_show(struct call *call);
void activity_show(struct call *call);
void report_show(struct call *call);
void problems_list(struct call *call);
void problems_resolve(struct call *call);
void answers_acknowledge(struct call *call);
void answers_unacknowledge(struct call *call);
void answers_accept(struct call *call);
void answers_unaccept(struct call *call);
void answers_list_acknowledgements(struct call *call);
void answers_list_acceptances(struct call *call);
void events_list(struct call *call);
void history_list(struct call *call);
void deliveries_list(struct call *call);
void dead_retry(struct call *call);
void dead_discard(struct call *call);
void silences_list(struct call *call);
void silences_add(struct call *call);
void silences_remove(struct call *call);

/* Gets the one record that has all silences. */
void silences_read(struct call *call, store_done *done, void *context);

/* Starts the id of a delivery in the spool, whose numbers are its own. */
#define SPOOL_ID_PREFIX "spool-"
