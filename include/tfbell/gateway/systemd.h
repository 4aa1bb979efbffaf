/* Word to systemd, for a unit of Type=notify. */
#pragma once

/* Sends a state such as "READY=1". Does nothing unless systemd asked for it. */
void systemd_notify(const char *state);
