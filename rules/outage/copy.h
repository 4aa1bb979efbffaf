/* A spool's copy of the shared store. */
#pragma once

#include "tfbell/rules/problem.h"

/* Takes out of a subject what is true only of the store that it is in: the wake-ups on their way,
 * and the count toward a storm, which a spool must not form. */
void copy_strip(struct subject *subject);
