/* A folder of Terraform code is a root module unless it is shared: another calls it, or it lies
 * under `modules`. A backend or a state of its own outweighs both. */
#include "search.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "directory.h"
#include "tfbell/base/table.h"

struct candidate {
    const char *path, *below; /* the latter is "" for the top */
    bool has_terraform, has_terragrunt, is_unreadable;
    struct module_code code;
};

struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A folder comes just before those below it. Hidden ones and links are not entered. */
static struct candidates walk_from(struct arena *arena, const char *top)
{
    struct candidates found = {0};
    char *roots[] = {arena_strdup(arena, top), NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DNR)
            continue;
        if (entry->fts_level > 0 &&
            (*entry->fts_name == '.' || text_equal(entry->fts_name, "node_modules"))) {
            fts_set(walk, entry, FTS_SKIP);
            continue;
        }
        struct candidate folder = {.path = arena_strdup(arena, entry->fts_path),
                                   .is_unreadable = entry->fts_info == FTS_DNR};
        folder.below = folder.path + strlen(top) + strspn(folder.path + strlen(top), "/");
        folder.has_terraform = directory_read_code(arena, folder.path, &folder.code);
        folder.has_terragrunt = directory_has_terragrunt(arena, folder.path);
        if (folder.has_terraform || folder.has_terragrunt || folder.is_unreadable)
            *ARRAY_ADD(arena, &found) = folder;
    }
    if (walk)
        fts_close(walk);
    return found;
}

/* The same however the path is spelled; NULL if nothing is there. */
static const char *identity_of(struct arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    return arena_printf(arena, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static void note_calls(struct arena *arena, const struct candidate *folder, struct table *called)
{
    static const char own_folder[] = "${get_terragrunt_dir()}/";
    for (size_t i = 0; i < folder->code.sources.count; i++) {
        const char *source = folder->code.sources.items[i];
        if (text_starts_with(source, own_folder))
            source += strlen(own_folder);
        const char *callee = identity_of(
            arena, *source == '/' ? source : arena_printf(arena, "%s/%s", folder->path, source));
        if (callee)
            table_put(called, callee, called);
    }
}

static bool is_shared(struct arena *arena, const struct candidate *folder,
                      const struct table *called)
{
    if (folder->code.has_backend || directory_has(arena, folder->path, "terraform.tfstate") ||
        directory_has(arena, folder->path, "terraform.tfstate.d"))
        return false;
    const char *path = arena_printf(arena, "/%s/", folder->below);
    return strstr(path, "/modules/") || strstr(path, "/_modules/") ||
           table_get(called, text_or(identity_of(arena, folder->path), ""));
}

/* A terragrunt.hcl with no code of its own and with units below it is only there to be included. */
static bool is_parent(struct arena *arena, const struct candidates *all, size_t index)
{
    const struct candidate *folder = &all->items[index];
    const char *prefix = *folder->below ? arena_printf(arena, "%s/", folder->below) : "";
    if (folder->has_terraform || folder->code.has_source)
        return false;
    while (++index < all->count && text_starts_with(all->items[index].below, prefix))
        if (all->items[index].has_terragrunt)
            return true;
    return false;
}

bool search_folders(struct arena *arena, const char *top, struct search_result *result,
                    struct error *error)
{
    struct stat status;
    if (stat(top, &status) != 0)
        return error_set(error, "%s: %s", top, strerror(errno));
    struct candidates all = walk_from(arena, top);
    struct table called = {0};
    for (size_t i = 0; i < all.count; i++)
        note_calls(arena, &all.items[i], &called);

    for (size_t i = 0; i < all.count; i++) {
        const struct candidate *folder = &all.items[i];
        const char *name = text_or(text_repaired(arena, folder->below), directory_name(arena, top));
        if (!folder->has_terragrunt && is_shared(arena, folder, &called))
            result->shared++;
        else if (!folder->has_terragrunt || !is_parent(arena, &all, i))
            *ARRAY_ADD(arena, &result->folders) = (struct pair){name, folder->path};
    }
    table_clear(&called, NULL);
    return result->folders.count > 0 ||
           error_set(error, "there is no root module or Terragrunt unit in %s%s", top,
                     result->shared ? ", only shared modules" : "");
}
