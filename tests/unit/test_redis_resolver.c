/* Redis's name lookups, against a getaddrinfo that answers only when it is told to. */
#include <event2/event.h>
#include <netdb.h>
#include <semaphore.h>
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

static void on_answer(const struct redis_addresses *addresses, void *answered)
{
    *(bool *)answered = true;
}

static void closing_does_not_wait_for_dns(void **state)
{
    sem_init(&asked, 0, 0);
    sem_init(&may_answer, 0, 0);
    alarm(DEADLOCK_SECONDS);
    struct event_base *base = event_base_new();
    struct redis_resolver *resolver = redis_resolver_new(base);
    bool answered = false;
    struct redis_question question = {.answer = on_answer, .context = &answered};
    redis_resolver_ask(resolver, "redis.invalid", &question);
    sem_wait(&asked);

    redis_resolver_withdraw(&question);
    redis_resolver_free(resolver);
    assert_int_equal(event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), 0);
    event_base_free(base);
    sem_post(&may_answer);
    assert_false(answered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(closing_does_not_wait_for_dns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
