/* What the fuzz targets share. A target aborts, through CHECK or a sanitizer, on what it finds. */
#pragma once

#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/config.h"
#include "tfbell/rules/simulation.h"

#define FUZZ_NOW INT64_C(1743120000000) /* 2025-03-28, two days before Europe's clocks change */

/* Each fuzz_NAME.c defines this. The bytes have a NUL after them, and the arena is freed for it. */
void fuzz(struct arena *arena, const char *bytes, size_t length);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The bytes as tfbell's own text: repaired UTF-8. */
char *fuzz_text(struct arena *arena, const char *bytes, size_t length);
/* An admitted event with every field set, and awkward characters in each. */
struct tf_event fuzz_event(struct arena *arena, enum kind kind);

void check_text(const char *text); /* UTF-8, or NULL */
void check_json(const char *text);
/* An error is shown in a log line and an HTTP answer. */
void check_error(const struct error *error);
/* It is valid JSON in both forms, and waiting in a queue does not change it. */
void check_event(struct arena *arena, const struct tf_event *event);

/* What the sandbox gives for a file named team.yaml. */
extern struct buffer fuzz_team_file;

/* A simulation that checks each decision, and renders and "sends" each of its messages. */
struct simulation *delivery_simulation(struct arena *arena, const struct config *config);
