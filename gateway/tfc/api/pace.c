/* Keeps under the limits in https://developer.hashicorp.com/terraform/cloud-docs/api-docs: 30
 * requests a second, 30 lists of runs a minute and 10 verifications a minute. The margins are for
 * requests that bunch up on their way. */
#include "pace.h"

#include <string.h>
#include <sys/param.h>

#include "tfbell/base/text.h"

static const struct {
    size_t count;
    int64_t period;
} limits[PACE_LIMITS] = {
    [PACE_ANY] = {PACE_MAX_COUNT, 1120},
    [PACE_RUN_LISTS] = {PACE_MAX_COUNT, MINUTE + SECOND},
    [PACE_VERIFICATIONS] = {9, MINUTE + SECOND},
};

static bool leads_to(const char *path, const char *ending)
{
    size_t length = strcspn(path, "?"), tail = strlen(ending);
    return length >= tail && strncmp(path + length - tail, ending, tail) == 0;
}

enum pace_limit pace_limit_of(const char *method, const char *path)
{
    if (text_equal(method, "GET") && leads_to(path, "/runs"))
        return PACE_RUN_LISTS;
    return leads_to(path, "/actions/verify") ? PACE_VERIFICATIONS : PACE_ANY;
}

static int64_t window_ready_at(const struct pace_window *window)
{
    return MAX(window->free_at[window->next], window->paused_until);
}

int64_t pace_ready_at(const struct pace *pace, enum pace_limit limit)
{
    return MAX(window_ready_at(&pace->windows[PACE_ANY]), window_ready_at(&pace->windows[limit]));
}

int64_t pace_half_free_at(const struct pace *pace)
{
    const struct pace_window *window = &pace->windows[PACE_ANY];
    return window->free_at[(window->next + PACE_MAX_COUNT / 2) % PACE_MAX_COUNT];
}

static void take_place(struct pace *pace, enum pace_limit limit, int64_t now)
{
    struct pace_window *window = &pace->windows[limit];
    window->free_at[window->next] = now + limits[limit].period;
    window->next = (window->next + 1) % limits[limit].count;
}

void pace_count(struct pace *pace, enum pace_limit limit, int64_t now)
{
    take_place(pace, PACE_ANY, now);
    if (limit != PACE_ANY)
        take_place(pace, limit, now);
}

void pace_pause(struct pace *pace, enum pace_limit limit, int64_t until)
{
    if (until > pace->windows[limit].paused_until)
        pace->windows[limit].paused_until = until;
}
