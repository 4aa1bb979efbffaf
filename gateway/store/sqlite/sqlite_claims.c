/* Claims. Their keys are random, so putting each straight into its place would write a whole page
 * for it. A new claim is appended to a short journal instead, and kept in memory in one of several
 * shards. The shards are filed in turn, each into its own stretch of the `claims` table, where many
 * then share a page. The journal reaches back one full round, to rebuild memory from. */
#include <stdlib.h>
#include <string.h>

#include "sqlite_database.h"

#define CLAIMS_PER_TURN 256
#define JOURNAL_CLAIMS ((int64_t)CLAIM_SHARDS * CLAIMS_PER_TURN)

/* The key as it is stored, led by a character that names its shard. */
static const char *stored_key(struct database *db, const char *key)
{
    size_t size = strlen(key) + 1;
    char *stored = arena_alloc(db->arena, size + 1);
    stored[0] = (char)('0' + (database_hash(key) >> 16) % CLAIM_SHARDS);
    memcpy(stored + 1, key, size);
    return stored;
}

static struct table *shard_of(struct database *db, const char *stored)
{
    return &db->new_claims[(unsigned)(stored[0] - '0') % CLAIM_SHARDS];
}

static void remember(struct database *db, const char *stored, int64_t expires)
{
    int64_t *value = xmalloc(sizeof *value);
    *value = expires;
    free(table_put(shard_of(db, stored), stored, value));
}

static void load_journal(struct database *db)
{
    sqlite3_stmt *row = sql_plain(&db->sql, "SELECT key, expires FROM new_claims ORDER BY id");
    while (sql_next(&db->sql, row))
        remember(db, text_or(sql_text(row, 0), ""), sqlite3_column_int64(row, 1));
    db->claims_loaded = true;
}

void claims_forget(struct database *db)
{
    for (size_t i = 0; i < CLAIM_SHARDS; i++)
        table_clear(&db->new_claims[i], free);
    db->claims_loaded = false;
}

bool claims_taken(struct database *db, const char *key)
{
    if (!db->claims_loaded)
        load_journal(db);
    const char *stored = stored_key(db, key);
    const int64_t *known = table_get(shard_of(db, stored), stored);
    int64_t expires =
        known ? *known
              : SQL_NUMBER(&db->sql, "SELECT expires FROM claims WHERE key = ?", TEXT(stored));
    return expires > db->counters.now;
}

static void file_claim(const char *stored, void *expires, void *context)
{
    struct database *db = context;
    SQL_RUN(&db->sql, "REPLACE INTO claims VALUES (?, ?)", TEXT(stored), INT(*(int64_t *)expires));
    db->claims.added++;
}

void claims_take(struct database *db, const char *key, int64_t lifetime)
{
    const char *stored = stored_key(db, key);
    int64_t expires = lifetime ? database_after(db, lifetime) : NEVER;
    if (!SQL_RUN(&db->sql, "INSERT INTO new_claims VALUES (NULL, ?, ?)", TEXT(stored),
                 INT(expires)))
        return;
    remember(db, stored, expires);

    int64_t id = sqlite3_last_insert_rowid(db->sql.handle);
    if (id % CLAIMS_PER_TURN != 0)
        return;
    struct table *shard = &db->new_claims[id / CLAIMS_PER_TURN % CLAIM_SHARDS];
    table_each(shard, file_claim, db);
    table_clear(shard, free);
    SQL_RUN(&db->sql, "DELETE FROM new_claims WHERE id <= ?", INT(id - JOURNAL_CLAIMS));
}
