-- A command costs Redis far more than one more argument does. So a run reads each field once, and
-- holds its changes back to send them together. False is a field or member that is not there.

local function hash_at(key)
  return {key = key, read = 'HGET', write = 'HSET', erase = 'HDEL', known = {}, changes = {}}
end

-- The value of a member is its score, as text.
local function sorted_set_at(key)
  return {key = key, read = 'ZSCORE', write = 'ZADD', erase = 'ZREM', known = {}, changes = {}}
end

local function get(batch, name)
  local value = batch.changes[name]
  if value == nil then value = batch.known[name] end
  if value == nil then
    value = call(batch.read, batch.key, name)
    batch.known[name] = value
  end
  return value
end

local function put(batch, name, value)
  batch.changes[name] = value
end

-- Spares `get` a command for each of these fields of a hash.
local function read_ahead(batch, names)
  local known, changes, unread = batch.known, batch.changes, {}
  for i = 1, #names do
    local name = names[i]
    if changes[name] == nil and known[name] == nil then unread[#unread + 1] = name end
  end
  for first = 1, #unread, STEP do
    local values = call('HMGET', batch.key, unpack(unread, first, min(first + STEP - 1, #unread)))
    for i = 1, #values do known[unread[first + i - 1]] = values[i] end
  end
end

-- Calls a command with more words than Lua's stack may hold. STEP is even, so pairs stay whole.
local function call_with(command, key, words)
  for first = 1, #words, STEP do
    call(command, key, unpack(words, first, min(first + STEP - 1, #words)))
  end
end

local function flush(batch)
  if next(batch.changes) == nil then return end
  local written, erased, writes, erasures = {}, {}, 0, 0
  local score_first = batch.write == 'ZADD'
  for name, value in pairs(batch.changes) do
    if value then
      if score_first then name, value = value, name end
      written[writes + 1] = name
      written[writes + 2] = value
      writes = writes + 2
    else
      erasures = erasures + 1
      erased[erasures] = name
    end
  end
  call_with(batch.erase, batch.key, erased)
  call_with(batch.write, batch.key, written)
  batch.known, batch.changes = {}, {}
end

-- An index is a sorted set whose members all have this score, and so are in byte order.
local LISTED = '0'

-- The bounds are as ZRANGEBYLEX takes them.
local function between(index, low, high, limit)
  flush(index)
  return call('ZRANGEBYLEX', index.key, low, high, 'LIMIT', '0', limit)
end

-- Gives members that start with `prefix`, and go on with something greater than `after`.
local function range(index, prefix, limit, after)
  local low = after and '(' .. prefix .. after or '[' .. prefix
  return between(index, low, '(' .. prefix .. LAST, limit)
end

local function count(index, prefix)
  flush(index)
  return call('ZLEXCOUNT', index.key, '[' .. prefix, '(' .. prefix .. LAST)
end

-- The members of the item and log indexes end in an id.
local function id_in(member)
  return sub(member, -16)
end
