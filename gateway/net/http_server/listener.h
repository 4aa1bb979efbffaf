/* Listening sockets, from addresses as users write them. */
#pragma once

#include <netinet/in.h>

#include "tfbell/base/error.h"

struct address {
    char host[256]; /* empty for every interface */
    char port[6];
};

/* "HOST:PORT", "[::1]:PORT" or ":PORT". */
bool listener_parse(const char *text, struct address *address, struct error *error);
/* A non-blocking socket that is listening, or -1. */
int listener_open(const char *text, struct error *error);

struct listener_name {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};
struct listener_name listener_name(int fd);
