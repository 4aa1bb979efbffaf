/* The status page, compiled into the program. */
#pragma once

#include "tfbell/gateway/http_server.h"

/* Answers and gives true if the request is for the page or one of its files. */
bool page_serve(struct http_request *request);
