/* The whole gateway, as `tfbell serve` runs it. */
#pragma once

#include "tfbell/gateway/config.h"

/* Serves until SIGTERM or SIGINT, reloading on SIGHUP or a changed file. False if it cannot start.
 */
bool server_run(struct config *config, struct error *error);
