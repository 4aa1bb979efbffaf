/* Reading plans. Each is read whole and again a byte at a time, and must give the same. */
#include <string.h>

#include "tfbell/rules/plan.h"
#include "unit.h"

#define CHANGES(entries) "{'format_version':'1.2','resource_changes':[" entries "]}"
#define ENTRY(address, actions, rest) \
    "{'address':'" address "','type':'t','change':{'actions':[" actions "]" rest "}}"
#define UPDATE(rest) CHANGES(ENTRY("t.a", "'update'", "," rest))

static struct arena *arena;
static struct tf_event event;

/* "t.a update(x,y)!", where ! is `outside`, and `outside_attributes` follow; or else the error. */
static const char *read_in_pieces(const char *bytes, size_t length, size_t piece)
{
    struct plan_reader *reader = plan_reader_new();
    for (size_t at = 0; at < length; at += piece)
        plan_reader_feed(reader, bytes + at, length - at < piece ? length - at : piece);
    struct error error;
    event = tf_event_of(KIND_DRIFT_DETECTED);
    bool good = plan_reader_finish(reader, arena, &event, &error);
    plan_reader_free(reader);
    if (!good)
        return arena_strdup(arena, error.text);

    struct strings lines = {0};
    for (size_t i = 0; i < event.resources.count; i++) {
        const struct resource *resource = &event.resources.items[i];
        strings_add(
            arena, &lines,
            arena_printf(
                arena, "%s %s(%s)%s", resource->address, resource->action,
                strings_join(arena, &resource->attributes, ","),
                !resource->outside
                    ? ""
                    : arena_printf(arena, "!%s",
                                   strings_join(arena, &resource->outside_attributes, ","))));
    }
    return strings_join(arena, &lines, "; ");
}

static const char *read_bytes(const char *bytes, size_t length)
{
    const char *whole = read_in_pieces(bytes, length, length);
    assert_string_equal(read_in_pieces(bytes, length, 1), whole);
    return whole;
}

/* Single quotes stand for double ones. */
static const char *read_plan(const char *text)
{
    char *json = arena_strdup(arena, text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return read_bytes(json, strlen(json));
}

static void assert_counts(int drifted, int add, int change, int destroy)
{
    assert_int_equal(event.counts[COUNT_DRIFTED], drifted);
    assert_int_equal(event.counts[COUNT_ADD], add);
    assert_int_equal(event.counts[COUNT_CHANGE], change);
    assert_int_equal(event.counts[COUNT_DESTROY], destroy);
}

static void each_action_has_a_word_and_counts_as_terraform_counts_it(void **state)
{
    (void)state;
    static const struct {
        const char *actions, *word;
        int add, change, destroy;
    } cases[] = {
        {"'create'", "create", 1, 0, 0},           {"'update'", "update", 0, 1, 0},
        {"'delete'", "delete", 0, 0, 1},           {"'forget'", "forget", 0, 0, 0},
        {"'delete','create'", "replace", 1, 0, 1}, {"'create','delete'", "replace", 1, 0, 1},
        {"'create','forget'", "replace", 1, 0, 0}, {"'forget','create'", "replace", 1, 0, 0},
        {"'teleport'", "change", 0, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *plan = arena_printf(arena, CHANGES(ENTRY("t.a", "%s", "")), cases[i].actions);
        assert_string_equal(read_plan(plan), arena_printf(arena, "t.a %s()", cases[i].word));
        assert_counts(1, cases[i].add, cases[i].change, cases[i].destroy);
        assert_string_equal(event.resources.items[0].type, "t");
    }
}

static void no_ops_and_data_sources_are_not_drift(void **state)
{
    (void)state;
    assert_string_equal(
        read_plan(
            CHANGES("{'address':'t.a','change':{'actions':['no-op'],'importing':null}},"
                    "{'address':'ephemeral.t.e','mode':'ephemeral','change':{'actions':['open']}},"
                    "{'address':'data.t.b','mode':'data','change':{'actions':['read']}},"
                    "{'address':'data.t.c','mode':'data','change':{'actions':['delete']}}")),
        "");
    assert_counts(0, 0, 0, 0);
    assert_string_equal(read_plan("{'format_version':'0.1','planned_values':{}}"), "");
}

static void moves_imports_and_deposed_objects_are_named(void **state)
{
    (void)state;
    assert_string_equal(
        read_plan(
            CHANGES("{'address':'t.a','previous_address':'t.z','change':{'actions':['no-op']}},"
                    "{'address':'t.b','change':{'actions':['no-op'],'importing':{'id':'7'}}},"
                    "{'address':'t.b','deposed':'00ff','change':{'actions':['delete']}},"
                    "{'address':'module.m[0].t.c[\\'\\u00e9\\\\\\']','index':'x',"
                    "'change':{'actions':['create'],'before':null,'after':{'x':1}}}")),
        "t.a move(); t.b import(); t.b (deposed 00ff) delete(); "
        "module.m[0].t.c[\"é\\\"] create()");
}

static void only_attributes_that_differ_are_named(void **state)
{
    (void)state;
    assert_string_equal(
        read_plan(UPDATE("'before':{'same':{'a':1,'b':[{}],'c':null},'unset':null,'gone':'x',"
                         "'order':[1,2],'swap':{'a':1,'b':2},'big':9007199254740992,'kind':'1',"
                         "'deep':[[[[[[{'a':'x'}]]]]]]},"
                         "'after':{'same':{'b':[{}],'a':1},'new':[],"
                         "'order':[2,1],'swap':{'a':2,'b':1},'big':9007199254740993,'kind':1,"
                         "'deep':[[[[[[{'a':'y'}]]]]]]}")),
        "t.a update(big,deep,gone,kind,new,order,swap)");
}

static void what_is_unknown_until_the_apply_is_a_change(void **state)
{
    (void)state;
    assert_string_equal(
        read_plan(UPDATE("'before':{'yaml_body':'s','metadata':[{}],'set':[{}]},"
                         "'after':{'yaml_body':'s','metadata':[{}],'set':[{}]},"
                         "'after_unknown':{'yaml_incluster':true,'metadata':[{'revision':true}],"
                         "'set':[{'name':false}]}")),
        "t.a update(metadata,yaml_incluster)");
}

static void a_replacement_names_its_causes_and_not_what_is_computed(void **state)
{
    (void)state;
    assert_string_equal(read_plan(CHANGES(ENTRY("t.a", "'delete','create'",
                                                ",'before':{'id':'1','ami':'a','net':{'k':'n'}},"
                                                "'after':{'ami':'b'},"
                                                "'after_unknown':{'id':true,'net':true},"
                                                "'replace_paths':[['net','k']]"))),
                        "t.a replace(ami,net)");
}

static void a_value_that_only_became_sensitive_is_named(void **state)
{
    (void)state;
    assert_string_equal(read_plan(UPDATE("'before':{'a':1,'b':2},'after':{'a':1,'b':2},"
                                         "'before_sensitive':{},'after_sensitive':{'b':true}")),
                        "t.a update(b)");
}

#define TWO_DRIFTED                                                              \
    "'resource_drift':[{'address':'t.a','change':{'actions':['delete']}},"       \
    "{'address':'t.m','previous_address':'t.z','change':{'actions':['no-op']}}," \
    "{'address':'t.q','change':{'actions':['update'],'before':{'x':1},'after':{}}}]"
#define TWO_CHANGES \
    "'resource_changes':[" ENTRY("t.a", "'create'", "") "," ENTRY("t.m", "'update'", "") "]"

static void what_changed_outside_is_marked_in_either_order(void **state)
{
    (void)state;
    const char *expected = "t.a create()!; t.m update()";
    assert_string_equal(read_plan("{" TWO_DRIFTED "," TWO_CHANGES "}"), expected);
    assert_string_equal(read_plan("{" TWO_CHANGES "," TWO_DRIFTED "}"), expected);
}

static void a_refresh_only_plan_gives_what_changed_outside(void **state)
{
    (void)state;
    assert_string_equal(read_plan("{" TWO_DRIFTED "}"), "t.a delete()!; t.q update(x)!");
    assert_counts(2, 0, 0, 0);
}

#define DRIFTED(before, after) \
    "'resource_drift':[" ENTRY("t.a", "'update'", ",'before':" before ",'after':" after) "]"
#define CHANGED(before, after) \
    "'resource_changes':[" ENTRY("t.a", "'update'", ",'before':" before ",'after':" after) "]"

static void only_attributes_that_changed_outside_are_marked(void **state)
{
    (void)state;
#define TWO CHANGED("{'x':1,'y':1}", "{'x':2,'y':2}")
    assert_string_equal(read_plan("{" DRIFTED("{'z':0}", "{'z':1}") "," TWO "}"),
                        "t.a update(x,y)");
    assert_string_equal(read_plan("{" DRIFTED("{'y':0}", "{'y':1}") "," TWO "}"),
                        "t.a update(x,y)!y");
    assert_string_equal(read_plan("{" DRIFTED("{'y':null,'z':0}", "{'y':[],'z':1}") "," TWO "}"),
                        "t.a update(x,y)");
}

static void null_and_empty_are_alike_but_an_empty_member_is_a_member(void **state)
{
    (void)state;
    assert_string_equal(
        read_plan("{" DRIFTED("{'a':null,'b':[{'c':null}]}", "{'a':{},'b':[{'c':''}]}") "}"), "");
    assert_string_equal(read_plan("{" CHANGED("{'a':null}", "{'a':[]}") "}"), "");
    assert_counts(0, 0, 0, 0);
    assert_string_equal(read_plan("{" DRIFTED("{'a':{},'b':[],'c':null,'d':null}",
                                              "{'a':{'k':''},'b':[{}],'c':0,'d':false}") "}"),
                        "t.a update(a,b,c,d)!");
}

static void a_release_names_the_objects_that_differ(void **state)
{
    (void)state;
#define RELEASE(rest)                                                                \
    CHANGES("{'address':'h.a','type':'helm_release','change':{'actions':['update']," \
            "'before':{'resources':{'same':'1','edited':'1'}}," rest "}}")
#define AFTER "'after':{'resources':{'same':'1','edited':'2','gone':'1'}}"
    assert_string_equal(read_plan(RELEASE(AFTER)), "h.a update(resources[edited],resources[gone])");
    assert_string_equal(read_plan(RELEASE(AFTER ",'after_sensitive':{'resources':true}")),
                        "h.a update(resources)");
    assert_string_equal(read_plan(RELEASE("'after':{},'after_unknown':{'resources':true}")),
                        "h.a update(resources)");
}

static void a_wrappers_lines_are_passed_over(void **state)
{
    (void)state;
#define ONE CHANGES(ENTRY("t.a", "'create'", ""))
    assert_string_equal(read_plan("[command]terraform show\r\n{'level':'info'}\nUsing 1.9\n" ONE
                                  "\n::debug::stdout: " ONE "\n[12:00] done"),
                        "t.a create()");
}

static void lists_of_the_same_name_further_in_are_not_the_plans(void **state)
{
    (void)state;
    assert_string_equal(read_plan("{'planned_values':{" TWO_CHANGES ",'errored':true}}"), "");
}

static void byte_order_marks_and_line_ends_change_nothing(void **state)
{
    (void)state;
    assert_string_equal(read_plan("\xef\xbb\xbf\r\n" CHANGES(ENTRY("t.a", "\r\n'create'", "")) " "),
                        "t.a create()");
    static const uint16_t units[] = u"\ufeff{\"resource_changes\":[{\"address\":\"é🔔\",\r\n"
                                    u"\"change\":{\"actions\":[\"create\"]}}]}";
    for (size_t big = 0; big < 2; big++) {
        char bytes[sizeof units];
        for (size_t i = 0; i < COUNT_OF(units); i++) {
            bytes[2 * i + big] = (char)(units[i] & 0xff);
            bytes[2 * i + !big] = (char)(units[i] >> 8);
        }
        assert_string_equal(read_bytes(bytes, sizeof bytes - 2), "é🔔 create()");
    }
}

static void what_is_no_plan_is_called_what_it_is(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "it is empty"},
        {"PK\3\4", "a binary plan file"},
        {"Terraform will perform", "not JSON"},
        {"{'version':4,'lineage':'x','resources':[]}", "a state"},
        {"{'format_version':'1.0'}", "a state"},
        {"{'@level':'info'}\n{'@level':'info'}\n", "`plan -json`"},
        {"{'payload_version':1}", "other kind of JSON"},
        {"[{'resource_changes':[]}]", "other kind of JSON"},
        {"{'format_version':'2.0','planned_values':{}}", "newer than 1.x"},
        {"{'resource_changes':[],'errored':true}", "the plan errored"},
        {"{'resource_changes':{}}", "resource_changes is not a list"},
        {CHANGES("{'address':'t.a'}"), "entry 1 of its resource_changes has no actions"},
        {CHANGES(ENTRY("t.a", "'create'", "") ",7"), "entry 2 of its resource_changes has no add"},
        {"{'resource_changes':[]", "cut short"},
        {CHANGES("") CHANGES(""), "several plans"},
        {CHANGES("") "\n10:00 STDOUT tofu: " CHANGES(""), "several plans"},
        {"10:00 STDOUT tofu: " CHANGES(""), "before the plan on its line"},
        {"[db] " CHANGES("") "\n", "before the plan on its line"},
        {CHANGES("") "\n{'resource_changes':[", "cut short"},
        {"{'resource_changes':[],\n'a':[1,]}", "not valid JSON (line 2)"},
        {"{'resource_changes':[}}", "not valid JSON"},
        {"{'resource_changes':[],'a':nope}", "not valid JSON"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(read_plan(cases[i][0]), cases[i][1]);

    char *deep = memset(arena_alloc(arena, 2001), '[', 2000);
    assert_contains(read_plan(deep), "nested more than 1000 deep");
}

static void long_values_are_compared_to_their_ends(void **state)
{
    (void)state;
    const char *plan = arena_printf(
        arena, UPDATE("'before':{'a':'%9000d','b':'%9000d'},'after':{'a':'%9000d','b':'%9000d'}"),
        1, 1, 1, 2);
    assert_string_equal(read_plan(plan), "t.a update(b)");
}

static void endless_attributes_become_unknown(void **state)
{
    (void)state;
    struct buffer members = {0};
    for (int i = 0; i < 2500; i++)
        buffer_printf(&members, ",'a%d':1", i);
    const char *plan = arena_printf(arena, UPDATE("'before':{},'after':{'a':1%s}"),
                                    buffer_finish(&members, arena));
    assert_string_equal(read_plan(plan), "t.a update()");
}

static void resources_past_the_list_are_still_counted(void **state)
{
    (void)state;
    struct buffer entries = {0};
    for (int i = 0; i < 1200; i++)
        buffer_printf(&entries, "%s" ENTRY("t.a[%d]", "'delete'", ""), i ? "," : "", i);
    read_plan(arena_printf(arena, CHANGES("%s"), buffer_finish(&entries, arena)));
    assert_int_equal(event.resources.count, 1000);
    assert_counts(1200, 0, 0, 1200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_action_has_a_word_and_counts_as_terraform_counts_it),
        cmocka_unit_test(no_ops_and_data_sources_are_not_drift),
        cmocka_unit_test(moves_imports_and_deposed_objects_are_named),
        cmocka_unit_test(only_attributes_that_differ_are_named),
        cmocka_unit_test(what_is_unknown_until_the_apply_is_a_change),
        cmocka_unit_test(a_replacement_names_its_causes_and_not_what_is_computed),
        cmocka_unit_test(a_value_that_only_became_sensitive_is_named),
        cmocka_unit_test(what_changed_outside_is_marked_in_either_order),
        cmocka_unit_test(a_refresh_only_plan_gives_what_changed_outside),
        cmocka_unit_test(only_attributes_that_changed_outside_are_marked),
        cmocka_unit_test(null_and_empty_are_alike_but_an_empty_member_is_a_member),
        cmocka_unit_test(a_release_names_the_objects_that_differ),
        cmocka_unit_test(a_wrappers_lines_are_passed_over),
        cmocka_unit_test(lists_of_the_same_name_further_in_are_not_the_plans),
        cmocka_unit_test(byte_order_marks_and_line_ends_change_nothing),
        cmocka_unit_test(what_is_no_plan_is_called_what_it_is),
        cmocka_unit_test(long_values_are_compared_to_their_ends),
        cmocka_unit_test(endless_attributes_become_unknown),
        cmocka_unit_test(resources_past_the_list_are_still_counted),
    };
    arena = arena_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(arena);
    return failed;
}
