/* Shares out the process's file descriptors, so that neither senders nor destinations can take
 * those of the other, or the store's. */
#pragma once

#include <stddef.h>

#define MAX_HOOK_CONNECTIONS 1024
#define MAX_ADMIN_CONNECTIONS 64
#define MAX_IDLE_CONNECTIONS 256

struct descriptor_shares {
    size_t limit;
    size_t connections; /* that one listener may accept */
    size_t idle;        /* connections to destinations that are kept for the next request */
    size_t requests;    /* to all destinations, under way at once */
};

/* Raises the soft limit to the hard one, and divides that. */
struct descriptor_shares descriptors_share(void);
/* A limit that allows so many `requests`. */
size_t descriptors_needed(size_t requests);
