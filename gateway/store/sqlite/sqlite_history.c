/* The log. An index of terms would dirty a page for each term of each entry. Instead each block of
 * entries gets a Bloom filter of its terms once it is complete, and a search reads only the blocks
 * whose filters match. So the log is only ever written at its end. Ids have no gaps. */
#include <string.h>

#include "sqlite_database.h"

#define BLOCK_ENTRIES 128
#define FILTER_BYTES_PER_TERM 2 /* with 8 probes, one block in 1,700 is read in vain */
#define FILTER_PROBES 8
#define REMOVE_ENTRIES 16
/* A page of results ends early at either of these, so that commits do not wait long behind it. */
#define PAGE_EXAMINED 10000
#define PAGE_BYTES (2 << 20)

/* ---- Terms, stored one after another, each with its NUL. */

struct terms {
    const char *next, *end;
};

static struct terms terms_of(sqlite3_stmt *row, int column)
{
    const char *bytes = sql_text(row, column);
    return (struct terms){bytes, bytes ? bytes + sqlite3_column_bytes(row, column) : NULL};
}

static const char *next_term(struct terms *terms)
{
    if (!terms->next || terms->next >= terms->end)
        return NULL;
    const char *term = terms->next;
    terms->next += strlen(term) + 1;
    return term;
}

static bool has_terms(struct terms stored, const struct strings *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        struct terms rest = stored;
        const char *term;
        do
            term = next_term(&rest);
        while (term && strcmp(term, wanted->items[i]) != 0);
        if (!term)
            return false;
    }
    return true;
}

/* ---- Filters. Their hashing is part of the file format. */

static size_t next_bit(uint64_t *hash, size_t filter_bytes)
{
    *hash = (*hash ^ *hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return (size_t)((*hash >> 32) * (filter_bytes * 8) >> 32);
}

static void write_filter(struct database *db, int64_t block)
{
    ARRAY(uint64_t) hashes = {0};
    sqlite3_stmt *row =
        SQL_QUERY(&db->sql, "SELECT terms FROM entries WHERE id >= ?", INT(block * BLOCK_ENTRIES));
    while (sql_next(&db->sql, row)) {
        struct terms terms = terms_of(row, 0);
        for (const char *term; (term = next_term(&terms));)
            *ARRAY_ADD(db->arena, &hashes) = database_hash(term);
    }

    size_t size = (hashes.count + 1) * FILTER_BYTES_PER_TERM;
    unsigned char *bits = arena_alloc(db->arena, size);
    for (size_t i = 0; i < hashes.count; i++) {
        for (int probe = 0; probe < FILTER_PROBES; probe++) {
            size_t bit = next_bit(&hashes.items[i], size);
            bits[bit / 8] |= 1U << bit % 8;
        }
    }
    SQL_RUN(&db->sql, "REPLACE INTO filters VALUES (?, ?)", INT(block), BLOB(bits, size));
}

static bool filter_matches(const unsigned char *bits, size_t size, const struct strings *terms)
{
    for (size_t i = 0; i < terms->count; i++) {
        uint64_t hash = database_hash(terms->items[i]);
        for (int probe = 0; probe < FILTER_PROBES; probe++) {
            size_t bit = next_bit(&hash, size);
            if (!(bits[bit / 8] & 1U << bit % 8))
                return false;
        }
    }
    return true;
}

static bool block_may_match(struct database *db, int64_t block, const struct strings *terms)
{
    sqlite3_stmt *row = SQL_QUERY(&db->sql, "SELECT bits FROM filters WHERE block = ?", INT(block));
    if (!sql_next(&db->sql, row))
        return true;
    const unsigned char *bits = sqlite3_column_blob(row, 0);
    bool matches = !bits || filter_matches(bits, (size_t)sqlite3_column_bytes(row, 0), terms);
    sqlite3_reset(row);
    return matches;
}

/* ---- Writing. */

void history_add(struct database *db, const struct store_entry *entry)
{
    struct counters *counters = &db->counters;
    int64_t id = ++counters->entry;
    if (counters->latest_time < entry->time)
        counters->latest_time = entry->time;

    struct buffer terms = {0};
    for (size_t i = 0; i < entry->terms.count; i++)
        buffer_add_bytes(&terms, entry->terms.items[i], strlen(entry->terms.items[i]) + 1);
    SQL_RUN(&db->sql, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", INT(id), INT(entry->time),
            INT(counters->latest_time), INT(counters->now - counters->clock_offset),
            BLOB(terms.data, terms.length), TEXT(entry->body));
    buffer_free(&terms);
    db->logged++;

    if (id % BLOCK_ENTRIES == BLOCK_ENTRIES - 1)
        write_filter(db, id / BLOCK_ENTRIES);
}

void history_add_note(struct database *db, int64_t entry, const char *note)
{
    /* Versions rise, which is all that the order of notes needs. */
    int64_t number = ++db->counters.version;
    SQL_RUN(&db->sql, "INSERT OR IGNORE INTO notes SELECT id, ?, ? FROM entries WHERE id = ?",
            INT(number), TEXT(note), INT(entry));
}

int64_t history_count(struct database *db)
{
    int64_t first = sql_number(&db->sql, sql_plain(&db->sql, "SELECT min(id) FROM entries"));
    return first ? db->counters.entry - first + 1 : 0;
}

bool history_remove_oldest(struct database *db, int64_t time)
{
    struct sql *sql = &db->sql;
    /* An entry dated in the future ages from when it was added, or it would hold up the rest. */
    sqlite3_stmt *row = sql_plain(sql, "SELECT id, min(time, added) FROM entries ORDER BY id");
    int64_t last = 0;
    for (int count = 0;
         count < REMOVE_ENTRIES && sql_next(sql, row) && sqlite3_column_int64(row, 1) < time;
         count++)
        last = sqlite3_column_int64(row, 0);
    sqlite3_reset(row);
    if (!last)
        return false;
    SQL_RUN(sql, "DELETE FROM entries WHERE id <= ?", INT(last));
    SQL_RUN(sql, "DELETE FROM notes WHERE entry <= ?", INT(last));
    SQL_RUN(sql, "DELETE FROM filters WHERE block < ?", INT((last + 1) / BLOCK_ENTRIES));
    return true;
}

/* ---- Searching. */

struct page {
    const struct store_search *search;
    struct store_reply *reply;
    int64_t low, high; /* the ids that are still to be looked at */
    size_t examined, bytes;
};

/* Entries need not come in order of time, but the latest time so far only rises. */
static void skip_older(struct database *db, struct page *page)
{
    for (int64_t end = page->high + 1; page->low < end;) {
        int64_t middle = page->low + (end - page->low) / 2;
        if (SQL_NUMBER(&db->sql, "SELECT latest_time FROM entries WHERE id = ?", INT(middle)) <
            page->search->since)
            page->low = middle + 1;
        else
            end = middle;
    }
}

static bool page_is_full(const struct page *page)
{
    return page->reply->entries.count >= page->search->limit || page->bytes >= PAGE_BYTES ||
           page->examined >= PAGE_EXAMINED;
}

static void move_past(struct page *page, int64_t id)
{
    if (page->search->oldest_first)
        page->low = id + 1;
    else
        page->high = id - 1;
}

static void add_to_page(struct database *db, struct page *page, sqlite3_stmt *row)
{
    struct store_entry *entry = ARRAY_ADD(db->arena, &page->reply->entries);
    entry->id = sqlite3_column_int64(row, 0);
    entry->time = sqlite3_column_int64(row, 1);
    sqlite3_stmt *text =
        SQL_QUERY(&db->sql, "SELECT body FROM entries WHERE id = ?", INT(entry->id));
    while (sql_next(&db->sql, text)) {
        entry->body = sql_copy(db->arena, text, 0);
        page->bytes += (size_t)sqlite3_column_bytes(text, 0);
    }
    text = SQL_QUERY(&db->sql, "SELECT note FROM notes WHERE entry = ? ORDER BY number",
                     INT(entry->id));
    while (sql_next(&db->sql, text)) {
        strings_add(db->arena, &entry->notes, sql_copy(db->arena, text, 0));
        page->bytes += (size_t)sqlite3_column_bytes(text, 0);
    }
}

static void search_next_block(struct database *db, struct page *page)
{
    const struct store_search *search = page->search;
    int64_t block = (search->oldest_first ? page->low : page->high) / BLOCK_ENTRIES;
    int64_t first = block * BLOCK_ENTRIES, last = first + BLOCK_ENTRIES - 1;
    if (block_may_match(db, block, &search->terms)) {
        const char *query =
            search->oldest_first
                ? "SELECT id, time, terms FROM entries WHERE id BETWEEN ? AND ? ORDER BY id"
                : "SELECT id, time, terms FROM entries WHERE id BETWEEN ? AND ? ORDER BY id DESC";
        sqlite3_stmt *row = SQL_QUERY(&db->sql, query, INT(first > page->low ? first : page->low),
                                      INT(last < page->high ? last : page->high));
        while (!page_is_full(page) && sql_next(&db->sql, row)) {
            if (sqlite3_column_int64(row, 1) >= search->since &&
                has_terms(terms_of(row, 2), &search->terms))
                add_to_page(db, page, row);
            page->examined++;
            move_past(page, sqlite3_column_int64(row, 0));
        }
        sqlite3_reset(row);
    }
    if (!page_is_full(page))
        move_past(page, search->oldest_first ? last : first);
}

/* A cursor is the next id to look at. */
void history_search(struct database *db, const struct store_search *search,
                    struct store_reply *reply)
{
    struct sql *sql = &db->sql;
    struct page page = {
        .search = search,
        .reply = reply,
        .low = sql_number(sql, sql_plain(sql, "SELECT min(id) FROM entries")),
        .high = sql_number(sql, sql_plain(sql, "SELECT max(id) FROM entries")),
    };
    if (!page.high)
        return;
    if (search->cursor && search->oldest_first && search->cursor > page.low)
        page.low = search->cursor;
    if (search->cursor > 0 && !search->oldest_first && search->cursor < page.high)
        page.high = search->cursor;
    skip_older(db, &page);

    while (page.low <= page.high && !page_is_full(&page))
        search_next_block(db, &page);
    if (page.low <= page.high)
        reply->cursor = search->oldest_first ? page.low : page.high;
}
