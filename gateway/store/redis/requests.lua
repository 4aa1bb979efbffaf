-- A run. ARGV[1] is one flat MessagePack array, since a table costs as much to decode as a dozen
-- words: the settings, then any number of requests, each its length, its operation and arguments.
-- Lua hashes every byte of every string that it makes, so bodies, values and notes are not packed
-- in there to be hashed twice: each is an ARGV of its own, and its word says which.
-- redis_wire.c writes all this, and reads the answers.

local LEASE_LOST, DUPLICATE, CONFLICT = -1, -2, -3

local words, texts, position = cmsgpack.unpack(ARGV[1]), ARGV, 0

local function word()
  position = position + 1
  return words[position]
end

-- Once ARGV is full, a long text is packed after all, and its word is the text itself.
local function text_of(place)
  return texts[place] or place
end

local function take(length)
  position = position + length
  return unpack(words, position - length + 1, position)
end

local function take_list()
  local list = {}
  for i = 1, word() do list[i] = word() end
  return list
end

local highest_id_seen, max_log_age, max_bytes, max_memory = take(4)
-- A replica that took over may lag behind in its clock as well as in its data.
last_id = max(last_id, highest_id_seen)

-- Redis judges a script by its first write. If that is refused for want of memory, a deletion
-- opens the way, so that the backlog can drain; what may be added meanwhile is up to `has_room`.
local first_write = redis.pcall('HSET', META, 'format', FORMAT)
local out_of_memory = type(first_write) == 'table'
if out_of_memory then
  if not first_write.err:find('OOM') then return first_write end
  call('HDEL', META, '')
  call('HSET', META, 'format', FORMAT)
end

-- Every key keeps a placeholder, since a Cluster refuses a script's access to a missing key while
-- the slot moves. So a key that is missing was deleted or evicted, and its indexes go with it.
local function create(hash, ...)
  if call('EXISTS', hash, ...) == 1 + select('#', ...) then return false end
  call('UNLINK', hash, ...)
  call('HSET', hash, '', '')
  return true
end

local created = call('EXISTS', unpack(KEYS)) < #KEYS
if created then
  if create(RECORDS, RECORD_NAMES, RECORD_EXPIRIES) then record_bytes = 0 end
  if create(ITEMS, ITEM_INDEX) then item_bytes = 0 end
  if create(LOG, LOG_INDEX) then log_bytes, log_floor = 0, next_id() end
  -- A long member keeps Redis from packing a small set, which it would search from end to end.
  local placeholder = LAST:rep(65)
  for _, index in ipairs({RECORD_NAMES, ITEM_INDEX, LOG_INDEX}) do
    call('ZADD', index, LISTED, placeholder)
  end
  for _, set in ipairs({CLAIMS, RECORD_EXPIRIES}) do call('ZADD', set, '+inf', placeholder) end
end

local function why_full()
  if out_of_memory then return 'OOM Redis has reached its maxmemory' end
  return max_bytes > 0 and record_bytes + item_bytes >= max_bytes and
    'the store is full: undelivered messages and open state have reached max_storage'
end

-- The log gets what all else leaves, of max_storage and of half of Redis's memory. It may be less
-- than nothing.
local function room_for_log()
  local room = min(max_bytes > 0 and max_bytes or math.huge,
    max_memory > 0 and max_memory / 2 or math.huge)
  flush(claims)
  return room - record_bytes - item_bytes - (call('ZCARD', CLAIMS) - 1) * CLAIM_BYTES
end

-- Events do not wait for housekeeping to drop the dead items that are in their way.
local function make_way()
  local excess = record_bytes + item_bytes - max_bytes
  if max_bytes > 0 and excess >= 0 then drop_dead(excess + 1, 0) end
end

local function has_room(claim, only_adds)
  if out_of_memory then return not only_adds end
  return not (claim and why_full())
end

local function leases_hold(settlements)
  local seen = {}
  for _ = 1, settlements do
    local id, queue, lease, fate = take(4)
    if seen[id] or not can_settle(id, queue, lease, fate) then return false end
    seen[id] = true
  end
  return true
end

local function guards_hold(guards)
  for _ = 1, guards do
    if live_version(stamp_of(word())) ~= word() then return false end
  end
  return true
end

local function apply_writes(writes, version)
  for _ = 1, writes do
    local key, value, lifetime = take(3)
    if value then write_record(key, text_of(value), lifetime, version) else delete_record(key) end
  end
end

local function apply_settlements(settlements)
  local lanes = {}
  for _ = 1, settlements do
    local id, fate, delay, pause, progress, failure, note = take(7)
    local lane = settle_item(id, fate, delay, pause, progress, failure, text_of(note))
    if lane then lanes[lane] = true end
  end
  for lane in next, lanes do advance_lane(lane) end
end

local function apply_entries_and_pushes(entries, pushes)
  local ids = {}
  for i = 1, entries do ids[i] = add_entry(word(), text_of(word()), {take(word())}) end
  for _ = 1, pushes do
    local queue, lane, body, delay, solo, entry_number, entry = take(7)
    entry = ids[entry_number] or (entry and has_entry(entry) and entry)
    push_item(queue, lane, text_of(body), delay, solo, entry)
  end
end

-- Gives the version, a refusal, or why there is no room.
local function commit()
  local claim, lifetime, only_adds, guards, writes, settlements, entries, pushes = take(8)
  if claim then make_way() end -- before the checks, since it may drop an item that they name
  if settlements > 0 and not leases_hold(settlements) then return LEASE_LOST end
  if claim and is_claimed(claim) then return DUPLICATE end
  if not guards_hold(guards) then return CONFLICT end
  if not has_room(claim, only_adds) then return why_full() end

  local version = next_id()
  if claim then put(claims, claim, time_text(now + lifetime)) end
  apply_writes(writes, version)
  if settlements > 0 then apply_settlements(settlements) end
  if entries + pushes > 0 then apply_entries_and_pushes(entries, pushes) end
  return version
end

local function renew()
  local term, leases = word(), {}
  for _ = 1, word() do
    local id, lease = take(2)
    leases[id] = lease
  end
  return renew_leases(term, leases)
end

local untidy = false

local function tidy()
  local more_records = sweep_records()
  flush_log()
  -- A flood of dead items must not cost the whole log, so they go first while they outnumber it.
  local excess = log_bytes - room_for_log()
  local more_dead = excess > 0 and drop_dead(excess, count_entries())
  untidy = more_dead or trim_log(max_log_age, max(room_for_log(), 0)) or more_records
  return {}
end

local operations = {
  commit = commit, renew = renew, tidy = tidy, queues = list_queues,
  get = function() return get_records(take_list()) end,
  list = function() return list_records(take(3)) end,
  lease = function() return lease_items(take(12)) end,
  browse = function() return browse_items(take(4)) end,
  find = function() return find_item(word()) end,
  search = function() return search_log(take_list(), take(4)) end,
}

local answers = {}
while position < #words do
  local length = word()
  local last = position + length
  answers[#answers + 1] = operations[word()]()
  position = last
end
make_way()
flush_records()
flush_log()
flush(items)
flush(item_index)
save_state()
untidy = untidy or log_bytes > max(room_for_log(), 0)
return {last_id, why_full(), untidy, answers, dropped}
