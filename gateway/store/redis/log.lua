-- The log. The entries of a run are indexed together, in blocks, each named for its last entry.
--
--   LOG        'b' ID is an entry's body, and 'n' ID its notes, each ended by \0
--              BLOCK is the heads of its entries: id, time, size and terms
--   LOG_INDEX  TERM \0 BLOCK for each term in a block, and \0 BLOCK for every block

local ENTRY_OVERHEAD, NOTE_OVERHEAD, BLOCK_OVERHEAD, TERM_OVERHEAD = 180, 90, 100, 130
local BLOCK_ENTRIES = 32
-- About the most entries that a page of a search looks at.
local SEARCH_STEP = 1000

-- Each term of a head stands between two \0s.
local HEAD = '<dddI4c0'

local log, log_index = hash_at(LOG), sorted_set_at(LOG_INDEX)
local open_heads, open_terms, last_entry, new_notes = {}, {}, nil, {}

local function heads_in(block)
  local heads, at = {}, 1
  while at <= #block do
    local head = {}
    head.id, head.time, head.size, head.terms, at = parse(HEAD, block, at)
    heads[#heads + 1] = head
  end
  return heads
end

-- Lists a block under a set of terms or, given false, unlists it. Gives what that weighs.
local function index_block(name, terms, listed)
  local suffix, bytes = '\0' .. name, BLOCK_OVERHEAD
  terms[''] = true
  for term in pairs(terms) do
    put(log_index, term .. suffix, listed)
    bytes = bytes + #term + TERM_OVERHEAD
  end
  return bytes
end

local function close_block()
  if #open_heads == 0 then return end
  local block = table.concat(open_heads)
  put(log, last_entry, block)
  log_bytes = log_bytes + #block + index_block(last_entry, open_terms, LISTED)
  open_heads, open_terms = {}, {}
end

local function add_entry(time, body, terms)
  local number, size = next_id(), #body + ENTRY_OVERHEAD
  local id, joined = id_text(number), '\0' .. table.concat(terms, '\0') .. '\0'
  put(log, 'b' .. id, body)
  for i = 1, #terms do open_terms[terms[i]] = true end
  open_heads[#open_heads + 1], last_entry = pack(HEAD, number, time, size, #joined, joined), id
  if #open_heads == BLOCK_ENTRIES then close_block() end
  log_bytes = log_bytes + size
  if time - number / 1000 > log_lead then log_lead = time - floor(number / 1000) end
  return id
end

local function has_entry(id)
  return call('HEXISTS', LOG, 'b' .. id) == 1
end

local function add_note(id, note)
  if tonumber(id) <= log_floor then return end
  local field = 'n' .. id
  new_notes[field] = (new_notes[field] or '') .. note .. '\0'
end

local function flush_log()
  local fields = {}
  for field in pairs(new_notes) do fields[#fields + 1] = field end
  read_ahead(log, fields)
  for field, notes in pairs(new_notes) do
    local older = get(log, field)
    put(log, field, older and older .. notes or notes)
    log_bytes = log_bytes + #notes + (older and 0 or NOTE_OVERHEAD)
  end
  new_notes = {}
  close_block()
  flush(log)
  flush(log_index)
end

local function rarest(terms)
  local best, fewest = '', math.huge
  for _, term in ipairs(terms) do
    local blocks = count(log_index, term .. '\0')
    if blocks < fewest then best, fewest = term, blocks end
  end
  return best
end

local function has_all(terms, wanted)
  for _, term in ipairs(wanted) do
    if not terms:find('\0' .. term .. '\0', 1, true) then return false end
  end
  return true
end

-- Gives members under `prefix` whose blocks may hold entries beyond the cursor.
local function candidates(prefix, since, cursor, oldest_first, limit)
  local low = '[' .. prefix .. id_text(min(max(since - log_lead, 0), 9e12) * 1000)
  local high = '(' .. prefix .. LAST
  if oldest_first then
    return between(log_index, cursor and '(' .. prefix .. id_text(cursor) or low, high, limit)
  end
  local around = cursor and between(log_index, '[' .. prefix .. id_text(cursor), high, '1')[1]
  return call('ZREVRANGEBYLEX', LOG_INDEX, around and '[' .. around or high, low,
    'LIMIT', '0', limit)
end

local function describe_entry(number, time)
  local id, notes = id_text(number), {}
  local found = call('HMGET', LOG, 'b' .. id, 'n' .. id)
  if not found[1] then return nil end
  for note in (found[2] or ''):gmatch('(%Z*)%z') do notes[#notes + 1] = note end
  return {id, time, found[1], notes}
end

local function search_log(terms, since, cursor, oldest_first, limit)
  flush_log()
  local step = #terms > 1 and SEARCH_STEP or min(limit + 2, SEARCH_STEP)
  local members = candidates(rarest(terms) .. '\0', since, cursor, oldest_first, step)
  local entries, seen, direction = {}, 0, oldest_first and 1 or -1
  for _, member in ipairs(members) do
    if seen >= SEARCH_STEP then return {cursor, entries} end
    local heads = heads_in(get(log, id_in(member)))
    seen = seen + #heads
    for i = oldest_first and 1 or #heads, oldest_first and #heads or 1, direction do
      local id, time = heads[i].id, heads[i].time
      if not cursor or (id - cursor) * direction > 0 then
        if id > log_floor and time >= since and has_all(heads[i].terms, terms) then
          if #entries == limit then return {cursor, entries} end
          entries[#entries + 1] = describe_entry(id, time)
        end
        cursor = id
      end
    end
  end
  return {#members == step and cursor, entries}
end

-- Too few rather than too many: it takes every entry to have notes.
local function count_entries()
  flush_log()
  return floor((call('HLEN', LOG) - count(log_index, '\0')) / 2)
end

local function drop_entry(number, size)
  local id = id_text(number)
  local notes = call('HSTRLEN', LOG, 'n' .. id)
  put(log, 'b' .. id, false)
  if notes > 0 then put(log, 'n' .. id, false) end
  log_bytes = log_bytes - size - (notes > 0 and notes + NOTE_OVERHEAD or 0)
  log_floor = number
end

-- Drops the oldest entries while they are too old or the log too large. Says whether there is more.
local function trim_log(max_age, max_bytes)
  flush_log()
  local oldest, dropped = range(log_index, '\0', STEP), 0
  -- Were the tally ever too high, housekeeping would chase it without rest.
  if #oldest == 0 then log_bytes = 0 end
  for _, member in ipairs(oldest) do
    local name = id_in(member)
    local block = get(log, name)
    local heads, terms = heads_in(block), {}
    for _, head in ipairs(heads) do
      if head.id > log_floor then
        local too_old = max_age > 0 and min(head.time, head.id / 1000) < now - max_age
        if not too_old and log_bytes <= max_bytes then return false end
        drop_entry(head.id, head.size)
      end
      for term in head.terms:gmatch('%Z+') do terms[term] = true end
    end
    put(log, name, false)
    log_bytes = log_bytes - #block - index_block(name, terms, false)
    dropped = dropped + #heads
    if dropped >= STEP then return true end
  end
  return false
end
