/* Counters, and the histogram of delivery times. Like the log, they belong to the process. */
#include "tfbell/gateway/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "tfbell/base/table.h"
#include "tfbell/base/text.h"
#include "tfbell/base/timestamp.h"

#define DELAY_METRIC "tfbell_delivery_delay_seconds"

static const struct family {
    const char *name, *first, *second, *help;
} families[] = {
#define FAMILY(constant, name, first, second, help) {name, first, second, help},
    METRICS(FAMILY)};

static const int64_t bounds[] = {10, 50, 250, SECOND, 5 * SECOND, 30 * SECOND, 5 * MINUTE, HOUR};

struct histogram {
    int64_t within[COUNT_OF(bounds)];
    int64_t count, sum;
};

static struct table counters[COUNT_OF(families)]; /* by their labels, as they are printed */
static struct table delays;                       /* by destination */

static void *find_or_add(struct table *table, const char *key, size_t size)
{
    void *value = table_get(table, key);
    if (!value)
        table_put(table, key, value = xcalloc(1, size));
    return value;
}

void metrics_add(enum metric metric, const char *first, const char *second, int64_t amount)
{
    const struct family *family = &families[metric];
    char labels[400] = "";
    if (family->second)
        snprintf(labels, sizeof labels, "{%s=\"%s\",%s=\"%s\"}", family->first, text_or(first, ""),
                 family->second, text_or(second, ""));
    else if (family->first)
        snprintf(labels, sizeof labels, "{%s=\"%s\"}", family->first, text_or(first, ""));
    *(int64_t *)find_or_add(&counters[metric], labels, sizeof(int64_t)) += amount;
}

void metrics_observe_delivery(const char *destination, int64_t delay)
{
    struct histogram *histogram = find_or_add(&delays, destination, sizeof *histogram);
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        histogram->within[i] += delay <= bounds[i];
    histogram->count++;
    histogram->sum += delay;
}

struct metric_listing {
    struct buffer *out;
    const char *name;
};

static void write_counter(const char *labels, void *value, void *context)
{
    const struct metric_listing *listing = context;
    buffer_printf(listing->out, "%s%s %" PRId64 "\n", listing->name, labels, *(int64_t *)value);
}

static void write_histogram(const char *destination, void *value, void *out)
{
    const struct histogram *histogram = value;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        buffer_printf(out, DELAY_METRIC "_bucket{destination=\"%s\",le=\"%g\"} %" PRId64 "\n",
                      destination, (double)bounds[i] / SECOND, histogram->within[i]);
    buffer_printf(out, DELAY_METRIC "_bucket{destination=\"%s\",le=\"+Inf\"} %" PRId64 "\n",
                  destination, histogram->count);
    buffer_printf(out, DELAY_METRIC "_sum{destination=\"%s\"} %.3f\n", destination,
                  (double)histogram->sum / SECOND);
    buffer_printf(out, DELAY_METRIC "_count{destination=\"%s\"} %" PRId64 "\n", destination,
                  histogram->count);
}

void metrics_write(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *name = families[i].name;
        buffer_printf(out, "# HELP %s %s\n# TYPE %s counter\n", name, families[i].help, name);
        table_each(&counters[i], write_counter, &(struct metric_listing){out, name});
    }
    buffer_add(out, "# HELP " DELAY_METRIC " From being queued to being sent.\n"
                    "# TYPE " DELAY_METRIC " histogram\n");
    table_each(&delays, write_histogram, out);
}
