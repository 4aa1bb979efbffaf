/* A connection for another protocol, made as for a request: through the proxy, and with TLS if the
 * URL is https. It comes in the reply to a call with `connect_only`. */
#pragma once

#include <curl/curl.h>

#include "tfbell/gateway/http_client.h"

/* For curl_easy_send and curl_easy_recv. */
CURL *http_line_handle(const struct exchange *line);
/* Each line must be closed before its client is freed. */
void http_line_close(struct exchange *line);
