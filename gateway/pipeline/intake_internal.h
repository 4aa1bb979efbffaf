/* What the pipeline, which owns the intake, knows of it. */
#pragma once

#include "gateway/spool/spool.h"
#include "tfbell/gateway/intake.h"

struct intake {
    struct db *primary;  /* Redis if there is one */
    struct db *local;    /* the same as `primary` if there is none */
    struct spool *spool; /* NULL if there is none */
};
