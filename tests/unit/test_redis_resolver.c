/* Redis's name lookups, against a getaddrinfo that answers only when it is told to. */
#include <netdb.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "gateway/net/redis/redis_resolver.h"
#include "unit.h"

#define DEADLOCK_SECONDS 60

static sem_t asked, may_answer;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    sem_post(&asked);
    sem_wait(&may_answer);
    return EAI_AGAIN;
}

static void closing_does_not_wait_for_dns(void **state)
{
    sem_init(&asked, 0, 0);
    sem_init(&may_answer, 0, 0);
    alarm(DEADLOCK_SECONDS);
    struct table lookups = {0};
    struct error error;
    assert_null(redis_resolve(&lookups, "redis.invalid", 1, &error));
    assert_string_equal(error.text, "no answer from DNS within a second");
    sem_wait(&asked);

    /* The next call gets the late answer, and starts no lookup of its own. */
    sem_post(&may_answer);
    while (!redis_resolve(&lookups, "redis.invalid", 1, &error) && lookups.count > 0)
        continue;
    assert_non_null(strstr(error.text, gai_strerror(EAI_AGAIN)));
    assert_int_equal(sem_trywait(&asked), -1);

    assert_null(redis_resolve(&lookups, "redis.invalid", 1, &error));
    redis_abandon_lookups(&lookups);
    sem_post(&may_answer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(closing_does_not_wait_for_dns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
