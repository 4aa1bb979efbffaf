/* Printing what a backtest found. */
#pragma once

#include "tfbell/rules/backtest.h"

void backtest_print_json(const struct backtest_result *result, int64_t since);
void backtest_print_markdown(const struct backtest_result *result, int64_t since);
