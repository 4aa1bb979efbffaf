/* Text with {{placeholders}} that an event fills. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/rules/event.h"

/* Fails on an unclosed or unknown placeholder, naming the nearest valid one. */
bool template_check(const char *template, struct error *error);
bool template_has_placeholders(const char *template);

/* Adds `text` to `out`, made safe for some destination. */
typedef void escape_fn(struct buffer *out, const char *text);

/* Adds the filled template to `out`. Values from the event go through `escape_value` and the
 * author's own text through `escape_literal`; NULL copies as is. What is unknown is empty. */
void template_fill(struct buffer *out, const char *template, const struct tf_event *event,
                   escape_fn *escape_value, escape_fn *escape_literal);

/* Filled as plain text. */
const char *template_text(struct arena *arena, const char *template, const struct tf_event *event);
