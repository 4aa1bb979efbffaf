/* The budget of file descriptors. */
#include "tfbell/gateway/descriptors.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "tfbell/base/error.h"

/* For the stores, the API, the loop, and files that are being read. */
#define RESERVED 64
/* libcurl holds a pair of sockets beside the one in use while it looks up a name or sends mail. */
#define PER_REQUEST 3

struct descriptor_shares descriptors_share(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;

    struct descriptor_shares shares = {
        .limit = limit.rlim_cur,
        .connections = MIN(limit.rlim_cur / 3, MAX_HOOK_CONNECTIONS),
        .idle = MIN(limit.rlim_cur / 16, MAX_IDLE_CONNECTIONS),
    };
    size_t taken = RESERVED + MAX_ADMIN_CONNECTIONS + shares.connections + shares.idle;
    shares.requests = shares.limit > taken ? (shares.limit - taken) / PER_REQUEST : 0;
    return shares;
}

size_t descriptors_needed(size_t requests)
{
    return RESERVED + MAX_ADMIN_CONNECTIONS + MAX_HOOK_CONNECTIONS + MAX_IDLE_CONNECTIONS +
           requests * PER_REQUEST;
}
