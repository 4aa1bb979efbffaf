/* A scenario in words, as it is played. */
#include "world.h"

static void tell_rules(const struct rule_file *file, const struct settings *settings)
{
    spell_rule_file(stdout, file, settings);
    if (settings->teams) {
        puts("# a.yaml");
        spell_team_file(stdout, file);
    }
}

static void start_line(const struct world *world)
{
    printf("%s  ", spell_minute((int)((world->now - EPOCH) / MINUTE)).text);
}

void tell(const struct world *world, const char *format, ...)
{
    if (!world->telling)
        return;
    va_list arguments;
    va_start(arguments, format);
    start_line(world);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void tell_opening(const struct world *world)
{
    const struct settings *settings = &world->scenario->settings;
    if (!world->telling)
        return;
    printf("# dedup.repeat is %dm; the source %s\n", settings->repeat,
           settings->polled ? "polls" : "does not poll");
    for (int to = 0; to < DESTINATIONS; to++) {
        if (settings->fallback[to] != NONE)
            printf("# %s falls back to %s after %dm\n", destination_words[to],
                   destination_words[settings->fallback[to]], settings->fallback_after);
        if (settings->unresolved & BIT(to))
            printf("# %s has resolved: false\n", destination_words[to]);
    }
    tell_rules(&world->scenario->files[0], settings);
    putchar('\n');
}

static void tell_post(const struct world *world, int index)
{
    const struct step *step = &world->scenario->steps[index];
    const struct post *post = &step->post;
    printf("#%d %s %s", index, spell_workspace(post).text, happening_words[post->kind]);
    if (post->run)
        printf(" run-%d", post->run);
    if (post->phase)
        printf(" in %s", phase_words[post->phase]);
    for (int i = 0; i < RESOURCE_TYPES; i++)
        if (post->resources & BIT(i))
            printf(" %s", resource_words[i]);
    if (post->failed_checks)
        printf(" (%d)", post->failed_checks);
    if (post->targeted)
        printf(", targeted");
    if (post->anonymous)
        printf(", with no id");
    else
        printf(", of %s:%02d", spell_minute(post->second / 60).text + 4, post->second % 60);
    if (world->outage)
        printf(", to %s", world->spools[step->replica].name);
}

void tell_step(const struct world *world, int index)
{
    static const char *const healths[] = {"is up", "is down", "does not answer", "refuses all"};
    const struct step *step = &world->scenario->steps[index];
    if (!world->telling)
        return;
    start_line(world);
    switch (step->action) {
    case POST:
        tell_post(world, index);
        break;
    case SILENCE:
        printf("silence %d until %s: ", step->index, spell_minute(step->until).text);
        spell_conditions(stdout, &step->silenced);
        break;
    case UNSILENCE:
        printf("silence %d is removed", step->index);
        break;
    case RELOAD:
        puts("reload:");
        tell_rules(&world->scenario->files[step->index], &world->scenario->settings);
        return;
    case RESOLVE:
        printf("%s is resolved by hand", spell_problem(&step->post).text);
        break;
    case RESOLVE_STORM:
        printf("%s is resolved by hand", oracle_resolved_storm(world->oracle));
        break;
    case ACKNOWLEDGE:
    case ACCEPT:
        printf("%s is %s until %s", spell_problem(&step->post).text,
               step->action == ACCEPT ? "accepted" : "acknowledged",
               spell_minute(step->until).text);
        for (int i = 0; i < RESOURCE_TYPES && step->action == ACCEPT; i++)
            if (step->post.resources & BIT(i))
                printf(" %s", resource_words[i]);
        break;
    case UNACKNOWLEDGE:
    case UNACCEPT:
        printf("%s is no longer %s", spell_problem(&step->post).text,
               step->action == UNACCEPT ? "accepted" : "acknowledged");
        break;
    case SET_HEALTH:
        printf("%s %s", destination_words[step->index], healths[step->health]);
        break;
    case RETRY_DEAD:
        printf("the dead messages of %s are retried", destination_words[step->index]);
        break;
    case REDIS_DOWN:
    case REDIS_UP:
        printf("Redis is %s", step->action == REDIS_UP ? "back" : "out of reach");
        break;
    }
    putchar('\n');
}

void tell_message(const struct world *world, const char *what, const struct message *message)
{
    static const char *const states[] = {"new", "open", "cleared"};
    if (!world->telling)
        return;
    start_line(world);
    printf("  %s, %s:", destination_words[message->to], what);
    if (message->step != NONE)
        printf(" #%d", message->step);
    if (message->rule != NONE)
        printf(" by r%d", message->rule);
    if (message->form == STORM)
        printf(", a storm of %d, %s,", message->total, level_words[message->severity]);
    for (int i = 0; i < message->entry_count; i++)
        printf(" [#%d %s]", message->entries[i].step, states[message->entries[i].state]);
    if (message->opens)
        printf(" opens %s", message->opens);
    for (int i = 0; i < message->close_count; i++)
        printf(" resolves %s", message->closes[i]);
    if (message->instead_of != NONE)
        printf(" instead of %s", destination_words[message->instead_of]);
    putchar('\n');
}

void tell_ledger(const struct world *world, const struct store *store, const struct ledger *ledger)
{
    if (world->telling != IN_DETAIL)
        return;
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        tell(world, "    %s decides, %s: %s; %s", store->name, occasion_names[decision->occasion],
             decision->event.title, strings_join(ledger->arena, &decision->remarks, "; "));
        for (size_t j = 0; j < decision->dispositions.count; j++) {
            const struct disposition *each = &decision->dispositions.items[j];
            tell(world, "      %s %s %s %s", each->destination, text_or(each->rule, "-"),
                 handling_names[each->handling], text_or(each->reason, ""));
        }
    }
    for (size_t i = 0; i < ledger->writes.count; i++)
        tell(world, "    %s %s = %s", store->name, ledger->writes.items[i].key,
             text_or(ledger->writes.items[i].value, "(deleted)"));
}
