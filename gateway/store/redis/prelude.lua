-- The Redis back end is one script: this file, then batch, records, log, queues, leases, requests.
--
-- Redis does not roll a script back, so every request checks all that it must before it writes.
-- Lua joins numbers to strings with only 14 digits, so ids travel as strings of 16.

local FORMAT = 1
local META, CLAIMS, RECORDS, RECORD_NAMES, RECORD_EXPIRIES, ITEMS, ITEM_INDEX, LOG, LOG_INDEX =
  unpack(KEYS)

-- The most that one step of housekeeping removes of each kind, and that one command is given.
local STEP = 200
-- No UTF-8 text holds this byte, so it sorts after all that starts with the same prefix.
local LAST = '\255'

local call, format, sub, unpack = redis.call, string.format, string.sub, unpack
local max, min, floor = math.max, math.min, math.floor
local pack, parse = struct.pack, struct.unpack

local clock = call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now = floor(now_us / 1000)

local stored = call('HMGET', META, 'format', 'state')
if stored[1] and (tonumber(stored[1]) or math.huge) > FORMAT then
  return redis.error_reply(format(
    'FORMAT the data is in format %s, newer than the format %d of this tfbell', stored[1], FORMAT))
end

-- Saved when the run ends. `log_lead` is the furthest that an entry's time was ahead of its id, and
-- no entry is left whose id is `log_floor` or less.
local STATE = '<dddddd'
local last_id, record_bytes, item_bytes, log_bytes, log_lead, log_floor = 0, 0, 0, 0, 0, 0
if stored[2] then
  last_id, record_bytes, item_bytes, log_bytes, log_lead, log_floor = parse(STATE, stored[2])
end

local function save_state()
  call('HSET', META, 'state', pack(STATE, last_id, max(record_bytes, 0), max(item_bytes, 0),
    max(log_bytes, 0), log_lead, log_floor))
end

-- Ids, versions and leases follow the clock, so that none repeats after Redis has lost data.
local function next_id()
  last_id = last_id < now_us and now_us or last_id + 1
  return last_id
end

local function id_text(id)
  return format('%016d', id)
end

-- Formatting is dear, and a run sees few different times.
local time_texts = {}

local function time_text(time)
  if not time_texts[time] then time_texts[time] = format('%013d', time) end
  return time_texts[time]
end
