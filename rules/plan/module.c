/* HCL is only split into words, strings and braces, which is enough to tell what block a word is
 * in. */
#include "tfbell/rules/module.h"

#include <ctype.h>
#include <string.h>

#include "tfbell/base/json.h"

struct token {
    const char *start;
    size_t length;
};

static bool is(struct token token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.start, text, token.length) == 0;
}

static const char *past(const char *text, const char *end)
{
    const char *found = strstr(text, end);
    return found ? found + strlen(end) : text + strlen(text);
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
        length++;
    return length;
}

/* "${...}" may hold braces and further strings. `open` has a bit for each of those that is not
 * closed yet, the innermost lowest: 1 for a string. */
static const char *past_string(const char *at)
{
    uint64_t open = 1;
    for (at++; *at && open; at++) {
        bool in_string = open & 1;
        if (in_string && *at == '\\' && at[1])
            at++;
        else if (in_string && (text_starts_with(at, "$${") || text_starts_with(at, "%%{")))
            at += 2;
        else if (*at == (in_string ? '"' : '}'))
            open >>= 1;
        else if (*at == '"' || (*at == '{' && (!in_string || at[-1] == '$' || at[-1] == '%')))
            open = open << 1 | (*at == '"');
    }
    return at;
}

static const char *past_heredoc(const char *at)
{
    const char *marker = at + strspn(at, "<-");
    size_t length = word_length(marker);
    for (at = past(marker, "\n"); *at; at = past(at, "\n")) {
        at += strspn(at, " \t");
        if (strncmp(at, marker, length) == 0 &&
            strspn(at + length, " \t\r") == strcspn(at + length, "\n"))
            return at + length;
    }
    return at;
}

/* Its length is 0 at the end. */
static struct token next_token(const char **text)
{
    const char *at = *text;
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (*at == '#' || text_starts_with(at, "//"))
            at = past(at, "\n");
        else if (text_starts_with(at, "/*"))
            at = past(at + 2, "*/");
        else
            break;
    }
    *text = *at == '"'                   ? past_string(at)
            : text_starts_with(at, "<<") ? past_heredoc(at)
            : word_length(at)            ? at + word_length(at)
                                         : at + (*at != '\0');
    return (struct token){at, (size_t)(*text - at)};
}

/* `rest` follows `word`, which stands directly in a top-level block of that type. */
static void take_setting(struct arena *arena, struct module_code *code, struct token block,
                         struct token word, const char *rest)
{
    bool in_terraform = is(block, "terraform");
    if (!in_terraform && !is(block, "module"))
        return;
    struct token second = next_token(&rest), third = next_token(&rest);
    if (is(word, "source") && is(second, "=")) {
        code->has_source |= in_terraform;
        if (*third.start == '"' && third.length > 2)
            strings_add(arena, &code->sources,
                        arena_strndup(arena, third.start + 1, third.length - 2));
    } else if (in_terraform && is(word, "cloud") && is(second, "{")) {
        code->has_backend = code->runs_on_hcp = true;
    } else if (in_terraform && is(word, "backend") && is(third, "{")) {
        code->has_backend |= !is(next_token(&rest), "}");
        code->runs_on_hcp |= is(second, "\"remote\"");
    }
}

void module_read_hcl(struct arena *arena, struct module_code *code, const char *text)
{
    struct token block = {"", 0}, previous = block;
    size_t depth = 0;
    for (struct token token; (token = next_token(&text)).length > 0; previous = token) {
        if (is(token, "{")) {
            code->has_checks |= depth++ == 0 && is(block, "check");
        } else if (is(token, "}")) {
            depth -= depth > 0;
        } else if (depth == 0 && is(previous, "resource")) {
            code->has_release |= is(token, "\"helm_release\"") || is(token, "helm_release");
        } else if (depth == 0 && *token.start != '"' && !is(previous, "module") &&
                   !is(previous, "check")) {
            block = token;
        } else if (depth == 1) {
            take_setting(arena, code, block, token, text);
        }
    }
}

/* A block is an object, or a list of them. */
static const cJSON *block_of(const cJSON *parent, const char *name)
{
    const cJSON *block = json_get(parent, name);
    return cJSON_IsArray(block) ? block->child : block;
}

void module_read_json(struct arena *arena, struct module_code *code, const char *text)
{
    struct arena *scratch = arena_new();
    const cJSON *root = json_try(scratch, text, strlen(text));
    const cJSON *terraform = block_of(root, "terraform"), *modules = block_of(root, "module"),
                *call;
    const cJSON *backend = block_of(terraform, "backend");
    cJSON_ArrayForEach (call, modules)
        if (json_string(call, "source"))
            strings_add(arena, &code->sources, arena_strdup(arena, json_string(call, "source")));
    if (json_string(terraform, "source")) {
        code->has_source = true;
        strings_add(arena, &code->sources, arena_strdup(arena, json_string(terraform, "source")));
    }
    code->runs_on_hcp |= json_get(terraform, "cloud") || json_get(backend, "remote");
    code->has_backend |= code->runs_on_hcp || (backend && backend->child && backend->child->child);
    code->has_checks |= json_get(root, "check") != NULL;
    code->has_release |= strstr(text, "\"helm_release\"") != NULL;
    arena_free(scratch);
}
