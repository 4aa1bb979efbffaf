/* The mistakes that YAML invites, each with a message that says what to type instead. No message
 * quotes the file, since any line of it may hold a secret. */
#pragma once

#include <yaml.h>

#include "tfbell/rules/document.h"

/* The text that libyaml is reading. */
struct yaml_text {
    const char *start;
    struct diagnostics *diagnostics;
    int trapped_line; /* of the latest trap, which explains any syntax error on that line */

    /* libyaml counts characters; remembering the latest place keeps finding bytes linear. */
    size_t character, byte;
};

struct position yaml_position(yaml_mark_t mark);
/* The position of the byte at `offset`. */
struct position yaml_position_of_byte(const char *text, size_t offset);

/* Reports a node that is valid YAML but cannot be what was meant. Returns whether it was one. */
bool yaml_trap_in_event(struct yaml_text *text, const yaml_event_t *event);
/* Reports an alias that has no anchor. */
void yaml_trap_in_alias(struct yaml_text *text, const yaml_event_t *event);
/* Reports why the parser stopped. */
void yaml_trap_in_syntax(struct yaml_text *text, const yaml_parser_t *parser);
