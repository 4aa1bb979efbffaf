/* A replica that vanishes may be dead, or may be the new master: the old one cannot tell, and goes
 * on taking writes. So it is awaited for as long as it takes to hear of a failover. */
#include "redis_replicas.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/timestamp.h"

#define GRACE (10 * SECOND)
#define MAX_LAG_SECONDS 2 /* a healthy replica reports every second */

static long long number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* One that is still loading its first copy is online, at offset 0. */
static bool has_live_replica(const char *info)
{
    for (const char *at = info; (at = strstr(at, ",state=online,")); at++)
        if (number_after(at, ",offset=") > 0 && number_after(at, ",lag=") <= MAX_LAG_SECONDS)
            return true;
    return false;
}

void redis_replicas_note(struct redis_replicas *replicas, const char *info, int64_t now)
{
    bool demanded = strstr(info, "\nmin_slaves_good_slaves:"); /* by min-replicas-to-write */
    if (demanded || has_live_replica(info))
        *replicas = (struct redis_replicas){.awaited = true};
    else if (replicas->missed_since == 0)
        replicas->missed_since = now;
    else if (now - replicas->missed_since >= GRACE)
        replicas->awaited = false;
}
