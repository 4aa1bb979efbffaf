/* Digests: a rule's events for one destination, gathered into one message. */
#pragma once

#include "tfbell/rules/problem.h"

#define DIGEST_PREFIX "digest/"
#define LINES_PREFIX "lines/"

/* Puts an event in the next digest. It replaces the line of `problem`, if that is not NULL and has
 * one; a problem's line stays, as "still open", until it is cleared or forgotten. */
void digest_add(struct ledger *ledger, const struct rule *rule, const char *destination,
                const char *problem, enum member_state state, const struct tf_event *event);

/* Takes a problem's line out without a word. */
void digest_forget(struct ledger *ledger, const char *rule, const char *destination,
                   const char *problem);

/* A digest that died has told the destination of none of its problems. */
void digest_note_death(struct ledger *ledger, const struct notice *digest, const char *destination);
bool digest_has_died_since(struct ledger *ledger, const struct told *told);

/* Sends the digest whose record is `key` if it is due, and otherwise sees that it will be. */
void digest_review(struct ledger *ledger, const char *key);
