/* Tests whose state is an arena of their own. */
#pragma once

#include "tfbell/base/memory.h"
#include "unit.h"

static inline int arena_test_setup(void **state)
{
    *state = arena_new();
    return 0;
}

static inline int arena_test_teardown(void **state)
{
    arena_free(*state);
    return 0;
}

#define ARENA_TEST(test) \
    cmocka_unit_test_setup_teardown(test, arena_test_setup, arena_test_teardown)
