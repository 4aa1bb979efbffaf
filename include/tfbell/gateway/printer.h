/* Writes to standard output from a thread, so that a reader who stalls holds up neither the loop
 * nor a shutdown. */
#pragma once

#include "tfbell/base/memory.h"

struct event_base;
struct printer;

/* Runs exactly once, on the loop. `error` is an errno value, or 0 if all was written. */
typedef void printer_done(int error, void *context);

struct printer *printer_new(struct event_base *base);

/* `text` must last until `done`. The timeout applies until the first byte is out: to give up
 * later would leave half a line. */
void printer_print(struct printer *printer, const char *text, int64_t timeout, printer_done *done,
                   void *context);

/* Gives up on what cannot be written at once, calls its `done`, and frees the printer. */
void printer_free(struct printer *printer);
