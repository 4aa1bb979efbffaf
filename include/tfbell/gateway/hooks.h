/* The public listener's routes: POST /hooks/SOURCE, GET /healthz and GET /readyz. */
#pragma once

#include "tfbell/gateway/http_server.h"
#include "tfbell/gateway/intake.h"

struct hooks;

/* `client` fetches the public keys that some sources verify with. */
struct hooks *hooks_new(struct intake *intake, struct http_client *client);
/* An http_handler, whose context is the hooks. */
void hooks_handle(struct http_request *request, void *context);
/* Call once the client and the intake have answered everything. */
void hooks_free(struct hooks *hooks);
