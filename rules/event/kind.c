/* The tables behind kinds and severities. */
#include "tfbell/rules/kind.h"

#include "tfbell/base/text.h"

#define NAME(constant, name, severity, headline) name,
#define SEVERITY(constant, name, severity, headline) SEVERITY_##severity,
#define HEADLINE(constant, name, severity, headline) headline,

const char *const severity_names[] = {"info", "warning", "error", "critical", NULL};
const char *const kind_names[] = {KINDS(NAME) NULL};
static const enum severity severities[] = {KINDS(SEVERITY)};
static const char *const headlines[] = {KINDS(HEADLINE)};

bool severity_from_name(const char *name, enum severity *severity)
{
    int index = text_index(name, severity_names);
    if (index >= 0)
        *severity = (enum severity)index;
    return index >= 0;
}

bool kind_from_name(const char *name, enum kind *kind)
{
    int index = text_index(name, kind_names);
    if (index >= 0)
        *kind = (enum kind)index;
    return index >= 0;
}

enum severity kind_severity(enum kind kind)
{
    return severities[kind];
}

const char *kind_headline(enum kind kind)
{
    return headlines[kind];
}

bool kind_is_run(enum kind kind)
{
    return kind >= KIND_RUN_CREATED && kind <= KIND_RUN_POLICY_FAILED;
}
