/* Builds the tree from libyaml's events. An alias shares its anchor's node, but is charged for all
 * that it stands for, so whoever walks the tree meets bounded depth, bounded size and no cycle. */
#include "tfbell/rules/document.h"

#include <string.h>

#include "tfbell/base/encoding.h"
#include "tfbell/base/json.h"
#include "tfbell/base/table.h"
#include "yaml_traps.h"

#define BYTES_PER_VALUE 64 /* a long text counts as several values */

struct anchor {
    const struct node *node; /* NULL until it is complete */
    size_t values;
    int height;
};

struct builder {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct yaml_text text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct table anchors;
    size_t values;
    int deepest; /* within the node that is being built */
};

struct members {
    ARRAY(const struct node *) keys, values;
    struct table seen;
};

/* Functions that give a node start on its first event and end on its last. NULL ends the parse. */
static const struct node *build_node(struct builder *builder, int depth);

static struct position here(const struct builder *builder)
{
    return yaml_position(builder->event.start_mark);
}

static bool advance(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    if (yaml_parser_parse(&builder->parser, &builder->event))
        return true;
    yaml_trap_in_syntax(&builder->text, &builder->parser);
    return false;
}

static bool charge(struct builder *builder, size_t values, int depth)
{
    builder->values += values;
    if (depth > builder->deepest)
        builder->deepest = depth;
    if (depth > DOCUMENT_MAX_DEPTH)
        return diagnose(builder->diagnostics, here(builder), "nested more than %d levels deep",
                        DOCUMENT_MAX_DEPTH);
    if (builder->values > DOCUMENT_MAX_VALUES)
        return diagnose(builder->diagnostics, here(builder),
                        "more than %d values, with every alias written out", DOCUMENT_MAX_VALUES);
    return true;
}

static struct node *new_node(struct builder *builder, enum node_type type, struct position at)
{
    struct node *node = ARENA_NEW(builder->arena, struct node);
    node->type = type;
    node->at = at;
    return node;
}

static const struct node *faulty_node(struct builder *builder, struct position at)
{
    struct node *node = new_node(builder, NODE_SCALAR, at);
    node->text = "";
    node->faulty = true;
    return node;
}

static bool is_plain_scalar(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT && event->data.scalar.plain_implicit;
}

static const struct node *build_scalar(struct builder *builder)
{
    struct node *node = new_node(builder, NODE_SCALAR, here(builder));
    node->text = arena_strdup(builder->arena, (const char *)builder->event.data.scalar.value);
    node->is_null = is_plain_scalar(&builder->event) &&
                    TEXT_IS_ONE_OF(node->text, "", "~", "null", "Null", "NULL");
    return node;
}

static const struct node *build_list(struct builder *builder, int depth)
{
    struct node *list = new_node(builder, NODE_LIST, here(builder));
    ARRAY(const struct node *) items = {0};
    while (advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT) {
            list->values = items.items;
            list->count = items.count;
            return list;
        }
        const struct node *item = build_node(builder, depth + 1);
        if (!item)
            break;
        *ARRAY_ADD(builder->arena, &items) = item;
    }
    return NULL;
}

/* If the key is there already, adds nothing and gives the earlier one. */
static const struct node *add_member(struct builder *builder, struct members *members,
                                     const struct node *key, const struct node *value)
{
    const struct node *earlier = table_get(&members->seen, key->text);
    if (earlier)
        return earlier;
    table_put(&members->seen, key->text, (void *)key);
    *ARRAY_ADD(builder->arena, &members->keys) = key;
    *ARRAY_ADD(builder->arena, &members->values) = value;
    return NULL;
}

static void add_written_member(struct builder *builder, struct members *members,
                               const struct node *key, const struct node *value)
{
    if (key->faulty)
        return;
    if (key->type != NODE_SCALAR) {
        if (key->at.line != builder->text.trapped_line)
            diagnose(builder->diagnostics, key->at, "a key cannot be a list or a map");
        return;
    }
    const struct node *earlier = add_member(builder, members, key, value);
    if (earlier)
        diagnose(builder->diagnostics, key->at, "repeated key \"%s\"; it is already on line %d",
                 key->text, earlier->at.line);
}

/* The map's own keys win, and then those of the earlier source. */
static void merge(struct builder *builder, struct members *members, const struct node *sources)
{
    for (size_t i = 0; i < node_length(sources); i++) {
        const struct node *source = node_item(sources, i);
        if (source->type != NODE_MAP) {
            if (!source->faulty)
                diagnose(builder->diagnostics, source->at, "<< takes a map, or a list of maps");
            continue;
        }
        for (size_t k = 0; k < source->count; k++)
            add_member(builder, members, source->keys[k], source->values[k]);
    }
}

static bool read_members(struct builder *builder, struct members *members, int depth)
{
    const struct node *sources = NULL;
    while (advance(builder)) {
        if (builder->event.type == YAML_MAPPING_END_EVENT) {
            merge(builder, members, sources);
            return true;
        }
        bool plain = is_plain_scalar(&builder->event);
        const struct node *key = build_node(builder, depth + 1);
        const struct node *value = key && advance(builder) ? build_node(builder, depth + 1) : NULL;
        if (!value)
            break;
        if (!plain || !text_equal(key->text, "<<"))
            add_written_member(builder, members, key, value);
        else if (sources)
            diagnose(builder->diagnostics, key->at, "repeated key \"<<\"; write <<: [*one, *two]");
        else
            sources = value;
    }
    return false;
}

static const struct node *build_map(struct builder *builder, int depth)
{
    struct node *map = new_node(builder, NODE_MAP, here(builder));
    struct members members = {0};
    bool complete = read_members(builder, &members, depth);
    table_clear(&members.seen, NULL);
    map->keys = members.keys.items;
    map->values = members.values.items;
    map->count = members.keys.count;
    return complete ? map : NULL;
}

static const struct node *follow_alias(struct builder *builder, int depth)
{
    const struct anchor *anchor =
        table_get(&builder->anchors, (const char *)builder->event.data.alias.anchor);
    if (anchor && anchor->node)
        return charge(builder, anchor->values, depth + anchor->height) ? anchor->node : NULL;
    if (anchor)
        diagnose(builder->diagnostics, here(builder), "this alias is inside its own anchor");
    else
        yaml_trap_in_alias(&builder->text, &builder->event);
    return charge(builder, 1, depth) ? faulty_node(builder, here(builder)) : NULL;
}

/* NULL if the node has none. As YAML has it, a name that is used again means the latest. */
static struct anchor *open_anchor(struct builder *builder)
{
    const yaml_event_t *event = &builder->event;
    const yaml_char_t *name = event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                              : event->type == YAML_SEQUENCE_START_EVENT
                                  ? event->data.sequence_start.anchor
                                  : event->data.mapping_start.anchor;
    if (!name)
        return NULL;
    struct anchor *anchor = ARENA_NEW(builder->arena, struct anchor);
    table_put(&builder->anchors, (const char *)name, anchor);
    return anchor;
}

static const struct node *build_written(struct builder *builder, int depth)
{
    const yaml_event_t *event = &builder->event;
    size_t length = event->type == YAML_SCALAR_EVENT ? event->data.scalar.length : 0;
    if (!charge(builder, 1 + length / BYTES_PER_VALUE, depth))
        return NULL;
    bool trapped = yaml_trap_in_event(&builder->text, event);
    const struct node *node = event->type == YAML_SCALAR_EVENT ? build_scalar(builder)
                              : event->type == YAML_SEQUENCE_START_EVENT
                                  ? build_list(builder, depth)
                                  : build_map(builder, depth);
    return node && trapped ? faulty_node(builder, node->at) : node;
}

static const struct node *build_node(struct builder *builder, int depth)
{
    if (builder->event.type == YAML_ALIAS_EVENT)
        return follow_alias(builder, depth);
    struct anchor *anchor = open_anchor(builder);
    size_t values_before = builder->values;
    int deepest_before = builder->deepest;
    builder->deepest = depth;
    const struct node *node = build_written(builder, depth);
    if (anchor)
        *anchor = (struct anchor){node, builder->values - values_before, builder->deepest - depth};
    if (deepest_before > builder->deepest)
        builder->deepest = deepest_before;
    return node;
}

/* Empty documents, such as a stray `---` at the end makes, do not count. */
static const struct node *build_root(struct builder *builder)
{
    const struct node *root = NULL;
    while (advance(builder)) {
        if (builder->event.type == YAML_STREAM_END_EVENT) {
            if (!root)
                diagnose(builder->diagnostics, (struct position){1, 1}, "the file is empty");
            return root;
        }
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct position start = here(builder);
        const struct node *node = advance(builder) ? build_node(builder, 1) : NULL;
        if (!node)
            break;
        if (node->is_null)
            continue;
        if (root)
            diagnose(builder->diagnostics, start,
                     "a second document starts here; remove the --- to make them one");
        else
            root = node;
    }
    return NULL;
}

/* ---- Smoothing over what libyaml refuses for no good reason. */

/* JSON writes an emoji as two escapes, and YAML as one. */
static void add_json_line(struct buffer *out, const char *line, const char *end)
{
    for (; *line == '\t' || *line == ' '; line++)
        buffer_add_char(out, ' ');
    while (line < end) {
        unsigned long code = (unsigned long)json_surrogate_pair(line);
        size_t length = code ? 12 : text_starts_with(line, "\\\\") ? 2 : 1;
        if (code)
            buffer_printf(out, "\\U%08lX", code);
        else
            buffer_add_bytes(out, line, length);
        line += length;
    }
}

/* Keeps every line in its place. A line that only looks empty, for its tabs, becomes empty. */
static void smooth(struct buffer *out, const char *text)
{
    bool json = text[strspn(text, " \t\n")] == '{';
    while (*text) {
        size_t length = strcspn(text, "\n");
        bool blank = strspn(text, " \t") == length;
        if (!blank && json)
            add_json_line(out, text, text + length);
        else if (!blank)
            buffer_add_bytes(out, text, length);
        text += length;
        if (*text)
            buffer_add_char(out, *text++);
    }
}

static bool prepare(struct buffer *out, const char *bytes, size_t length,
                    struct diagnostics *diagnostics)
{
    if (length > DOCUMENT_MAX_BYTES)
        return diagnose(diagnostics, (struct position){1, 1}, "the file is larger than %d MiB",
                        DOCUMENT_MAX_BYTES >> 20);
    struct buffer decoded = {0};
    bool readable = encoding_read_lines(&decoded, bytes, length);
    if (readable)
        smooth(out, buffer_text(&decoded));
    else
        diagnose(diagnostics, yaml_position_of_byte(buffer_text(&decoded), decoded.length),
                 "there is a NUL or a byte that is not UTF-8 here; save the file as UTF-8");
    buffer_free(&decoded);
    return readable;
}

const struct node *document_parse(struct arena *arena, const char *bytes, size_t length,
                                  struct diagnostics *diagnostics)
{
    struct buffer text = {0};
    if (!prepare(&text, bytes, length, diagnostics))
        return NULL;
    struct builder builder = {
        .arena = arena,
        .diagnostics = diagnostics,
        .text = {.start = buffer_text(&text), .diagnostics = diagnostics},
    };
    CHECK(yaml_parser_initialize(&builder.parser));
    yaml_parser_set_encoding(&builder.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)buffer_text(&text),
                                 text.length);
    const struct node *root = build_root(&builder);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    table_clear(&builder.anchors, NULL);
    buffer_free(&text);
    return root;
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->type == NODE_MAP && i < map->count; i++)
        if (text_equal(map->keys[i]->text, key))
            return map->values[i];
    return NULL;
}

size_t node_length(const struct node *node)
{
    return !node ? 0 : node->type == NODE_LIST ? node->count : 1;
}

const struct node *node_item(const struct node *node, size_t index)
{
    CHECK(index < node_length(node));
    return node->type == NODE_LIST ? node->values[index] : node;
}

const struct node *node_split(struct arena *arena, const struct node *node)
{
    ARRAY(const struct node *) items = {0};
    for (size_t i = 0; i < node_length(node); i++) {
        const struct node *item = node_item(node, i);
        if (!item->text || !strchr(item->text, ',') || !item->text[strspn(item->text, ", ")]) {
            *ARRAY_ADD(arena, &items) = item;
            continue;
        }
        for (const char *rest = item->text; *(rest += strspn(rest, ", "));) {
            size_t length = strcspn(rest, ",");
            struct node *name = ARENA_NEW(arena, struct node);
            *name = *item;
            name->text = text_one_line(arena, arena_strndup(arena, rest, length));
            *ARRAY_ADD(arena, &items) = name;
            rest += length;
        }
    }
    struct node *list = ARENA_NEW(arena, struct node);
    *list = (struct node){
        .type = NODE_LIST, .at = node->at, .count = items.count, .values = items.items};
    return list;
}
