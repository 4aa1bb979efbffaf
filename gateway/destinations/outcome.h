/* What destinations share in judging a reply: the meaning of an HTTP status, and reasons that are
 * safe to log. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/destination.h"

/* How long a destination rests when it is throttled without being told for how long. */
#define THROTTLE_PAUSE SECOND

/* The reason may quote the peer. It is made one line, and loses every URL, whatever looks like a
 * token, and each of the destination's OPTION_SECRET settings, whole or in part. */
struct outcome outcome_of(const struct attempt *attempt, enum verdict verdict, const char *format,
                          ...) PRINTF_LIKE(3, 4);

/* A pause that no reply asked for: `wanted`, or the destination's `retry.max` if that is less, but
 * at least THROTTLE_PAUSE. */
int64_t outcome_pause(const struct attempt *attempt, int64_t wanted);

/* 2xx is sent. Network errors, 408, 429 and 5xx are retried, and so are 401, 403 and 404, as
 * `refused`. The rest is rejected. It is the `judge` of a type that needs only the status. */
struct outcome outcome_of_http(struct attempt *attempt, union inbound inbound);
