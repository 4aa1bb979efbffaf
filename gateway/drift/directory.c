/* A folder is known by its path from the git root, so that a fresh checkout is the same folder. */
#include "directory.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tfbell/gateway/file.h"

#define MAX_FILE (16 << 20)

static const char *real_path(struct arena *arena, const char *path)
{
    char *real = realpath(path, NULL);
    const char *kept = arena_strdup(arena, real);
    free(real);
    return kept;
}

/* As it was typed if possible: a link such as `current` outlives what it points to. */
const char *directory_name(struct arena *arena, const char *path)
{
    char *typed = arena_strdup(arena, path);
    for (size_t end = strlen(typed); end > 1 && typed[end - 1] == '/';)
        typed[--end] = '\0';
    const char *name = basename(typed);
    const char *real =
        text_equal(name, ".") || text_equal(name, "..") ? real_path(arena, path) : NULL;
    return text_repaired(arena, text_or(real ? basename(real) : name, "root"));
}

const char *directory_absolute(struct arena *arena, const char *path)
{
    char *here = *path == '/' ? NULL : get_current_dir_name();
    path = here ? arena_printf(arena, "%s/%s", here, path) : path;
    free(here);
    return path;
}

/* Absolute, with its links left in. */
static const char *typed_path(struct arena *arena, const char *path)
{
    char *rest = arena_strdup(arena, directory_absolute(arena, path));
    struct strings parts = {0};
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, ".."))
            parts.count -= parts.count > 0;
        else if (*part && !text_equal(part, "."))
            strings_add(arena, &parts, part);
    }
    return arena_printf(arena, "/%s", strings_join(arena, &parts, "/"));
}

bool directory_has(struct arena *arena, const char *path, const char *name)
{
    return access(arena_printf(arena, "%s/%s", path, name), F_OK) == 0;
}

static const char *from_git_root(struct arena *arena, const char *absolute)
{
    char *root = arena_strdup(arena, absolute);
    while (!directory_has(arena, root, ".git")) {
        if (!*root)
            return absolute;
        *strrchr(root, '/') = '\0';
    }
    const char *rest = absolute + strlen(root);
    return text_or(rest + (*rest == '/'), ".");
}

/* Empty if it cannot be read, or is no regular file: reading a pipe might never end. */
static const char *contents(struct arena *arena, const char *path)
{
    struct buffer file = {0};
    struct error ignored;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        file_read(path, MAX_FILE, &file, &ignored);
    return buffer_finish(&file, arena);
}

static const cJSON *json_in(struct arena *arena, const char *folder, const char *name)
{
    const char *text = contents(arena, arena_printf(arena, "%s/%s", folder, name));
    return json_try(arena, text, strlen(text));
}

const char *directory_of_data(struct arena *arena, const char *path)
{
    const char *data = text_or(getenv("TF_DATA_DIR"), ".terraform");
    return *data == '/' ? data : arena_printf(arena, "%s/%s", path, data);
}

void directory_label(struct arena *arena, const char *path, struct tf_event *event)
{
    /* A folder that is missing, as after a failed checkout, gets no labels and is known by its
     * name. */
    const char *real = real_path(arena, path);
    if (!real)
        return;
    const char *typed = typed_path(arena, path);
    const char *selected = arena_printf(arena, "%s/environment", directory_of_data(arena, path));
    const char *workspace = text_or(getenv("TF_WORKSPACE"), contents(arena, selected));
    workspace = text_one_line(arena, text_repaired(arena, workspace));

    pairs_set(arena, &event->labels, LABEL_FOLDER,
              text_repaired(arena, from_git_root(arena, real)));
    /* A link to a whole checkout leaves the path within it alone. */
    if (!text_equal(from_git_root(arena, typed), from_git_root(arena, real)))
        pairs_set(arena, &event->labels, LABEL_FOLDER_LINK, text_repaired(arena, typed));
    if (*workspace && !text_equal(workspace, "default"))
        pairs_set(arena, &event->labels, LABEL_TF_WORKSPACE, workspace);
}

bool directory_has_terragrunt(struct arena *arena, const char *path)
{
    return directory_has(arena, path, "terragrunt.hcl") ||
           directory_has(arena, path, "terragrunt.hcl.json");
}

bool directory_read_code(struct arena *arena, const char *path, struct module_code *code)
{
    bool has_terraform = false;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        bool is_terraform = text_ends_with(name, ".tf") || text_ends_with(name, ".tf.json") ||
                            text_ends_with(name, ".tofu") || text_ends_with(name, ".tofu.json");
        if (*name == '.' || !(is_terraform || text_equal(name, "terragrunt.hcl") ||
                              text_equal(name, "terragrunt.hcl.json")))
            continue;
        has_terraform |= is_terraform;
        struct arena *scratch = arena_new();
        const char *text = contents(scratch, arena_printf(scratch, "%s/%s", path, name));
        (text_ends_with(name, ".json") ? module_read_json : module_read_hcl)(arena, code, text);
        arena_free(scratch);
    }
    if (folder)
        closedir(folder);
    return has_terraform;
}

struct module_code directory_read_all_code(struct arena *arena, const char *path)
{
    struct module_code code = {0};
    directory_read_code(arena, path, &code);
    bool runs_on_hcp = code.runs_on_hcp;
    const cJSON *manifest = json_in(arena, directory_of_data(arena, path), "modules/modules.json");
    const cJSON *modules = json_array(manifest, "Modules"), *module;
    cJSON_ArrayForEach (module, modules) {
        const char *place = text_or(json_string(module, "Dir"), ".");
        directory_read_code(
            arena, *place == '/' ? place : arena_printf(arena, "%s/%s", path, place), &code);
    }
    code.runs_on_hcp = runs_on_hcp; /* only the root module's backend counts */
    return code;
}

static bool names_hcp(struct arena *arena, const char *data)
{
    const cJSON *backend = json_object(json_in(arena, data, "terraform.tfstate"), "backend");
    const char *type = json_string(backend, "type");
    return text_equal(type, "remote") || text_equal(type, "cloud");
}

/* Terragrunt runs `init` somewhere below its cache. */
bool directory_is_on_hcp(struct arena *arena, const char *path)
{
    if (names_hcp(arena, directory_of_data(arena, path)))
        return true;
    bool found = false;
    char *roots[] = {arena_printf(arena, "%s/.terragrunt-cache", path), NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && !found && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && text_equal(entry->fts_name, ".terraform")) {
            found = names_hcp(arena, entry->fts_path);
            fts_set(walk, entry, FTS_SKIP);
        }
    }
    if (walk)
        fts_close(walk);
    return found;
}
