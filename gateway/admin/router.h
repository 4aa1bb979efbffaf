/* The admin listener's routes. */
#pragma once

#include "tfbell/gateway/http_server.h"

/* An http_handler, whose context is the admin. */
void router_handle(struct http_request *request, void *admin);
