/* The simulation's command line. docs/reliability.md says what it is for. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "play.h"

static const char usage[] =
    "usage: simulate [--from SEED] [--keep-going] COUNT   play that many scenarios\n"
    "       simulate --seed SEED [--whole] [--detail]     tell the story of one\n"
    "       simulate --cases [--detail]                   play those of cases.c\n";

static const char *const property_words[] = {NULL, "not on time", "not owed", "wrong last word"};

static bool retell(uint64_t seed, bool whole, enum telling telling)
{
    struct scenario scenario;
    struct tally tally = {0};
    draw_scenario(seed, &scenario);
    if (!whole)
        shrink(&scenario);
    struct verdict verdict = play(&scenario, telling, &tally);
    if (verdict.broken)
        printf("\nseed %" PRIu64 ": %s: %s\nreplay: ./dev simulate --seed %" PRIu64 "\n", seed,
               property_words[verdict.broken], verdict.text, seed);
    return !verdict.broken;
}

static bool search(uint64_t from, uint64_t count, bool keep_going)
{
    struct tally tally = {0};
    long failures = 0;
    for (uint64_t seed = from; seed < from + count; seed++) {
        struct scenario scenario;
        draw_scenario(seed, &scenario);
        struct verdict verdict = play(&scenario, SILENTLY, &tally);
        if (!verdict.broken)
            continue;
        if (!keep_going) {
            retell(seed, false, AS_STORY);
            return false;
        }
        printf("seed %" PRIu64 ": %s: %s\n", seed, property_words[verdict.broken], verdict.text);
        failures++;
    }
    printf("%" PRIu64 " scenarios from seed %" PRIu64 ", %ld events, %ld messages: %ld failed\n",
           count, from, tally.events, tally.messages, failures);
    return failures == 0;
}

static bool play_cases(enum telling telling)
{
    struct scenario scenario;
    struct tally tally = {0};
    int count = 0, failures = 0;
    for (const char *name; (name = written_case(count, &scenario)); count++) {
        if (!play(&scenario, SILENTLY, &tally).broken)
            continue;
        struct verdict verdict = play(&scenario, telling, &tally);
        printf("\ncase \"%s\": %s: %s\n\n", name, property_words[verdict.broken], verdict.text);
        failures++;
    }
    printf("%d cases: %d failed\n", count, failures);
    return failures == 0;
}

static uint64_t number(const char *text)
{
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end) {
        fprintf(stderr, "simulate: \"%s\" is not a number\n", text);
        exit(64);
    }
    return value;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"from", required_argument, NULL, 'f'},
        {"keep-going", no_argument, NULL, 'k'},
        {"seed", required_argument, NULL, 's'},
        {"whole", no_argument, NULL, 'w'},
        {"detail", no_argument, NULL, 'd'},
        {"cases", no_argument, NULL, 'c'},
        {0},
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    uint64_t seed = 1;
    bool one = false, cases = false, whole = false, keep_going = false, misused = false;
    enum telling telling = AS_STORY;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'f' || option == 's')
            seed = number(optarg);
        if (option == 'd')
            telling = IN_DETAIL;
        one |= option == 's';
        cases |= option == 'c';
        whole |= option == 'w';
        keep_going |= option == 'k';
        misused |= option == '?';
    }
    if (misused || argc - optind != !(one || cases)) {
        fputs(usage, stderr);
        return 64;
    }
    if (cases)
        return !play_cases(telling);
    return !(one ? retell(seed, whole, telling) : search(seed, number(argv[optind]), keep_going));
}
