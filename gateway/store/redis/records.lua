-- Records and claims.
--
--   RECORDS          'v' KEY is the value; 's' KEY is its stamp: version, expiry and size
--   RECORD_NAMES     an index of the keys
--   RECORD_EXPIRIES  keys, scored no later than they expire
--   CLAIMS           claims, scored by when they expire

-- What Redis spends beyond the text, roughly.
local RECORD_OVERHEAD, CLAIM_BYTES = 400, 160
local STAMP = '<ddd'

local records, claims = hash_at(RECORDS), sorted_set_at(CLAIMS)
local record_names, record_expiries = sorted_set_at(RECORD_NAMES), sorted_set_at(RECORD_EXPIRIES)

local function stamp_of(key)
  return get(records, 's' .. key)
end

local function live_version(stamp)
  if not stamp then return 0 end
  local version, expiry = parse(STAMP, stamp)
  return (expiry == 0 or expiry > now) and version or 0
end

local function delete_record(key)
  local stamp = stamp_of(key)
  if stamp then record_bytes = record_bytes - select(3, parse(STAMP, stamp)) end
  put(records, 's' .. key, false)
  put(records, 'v' .. key, false)
  put(record_names, key, false)
  put(record_expiries, key, false)
end

local function write_record(key, value, lifetime, version)
  local expiry = lifetime ~= 0 and now + lifetime or 0
  local size = #value + 4 * #key + RECORD_OVERHEAD
  local field = 's' .. key
  local stamp = get(records, field)
  local _, old_expiry, old_size = 0, 0, 0
  if stamp then
    _, old_expiry, old_size = parse(STAMP, stamp)
  else
    put(record_names, key, LISTED)
  end
  -- A life that only grows longer is left for the sweep to notice.
  if expiry ~= 0 and (old_expiry == 0 or expiry < old_expiry) then
    put(record_expiries, key, time_text(expiry))
  end
  put(records, field, pack(STAMP, version, expiry, size))
  put(records, 'v' .. key, value)
  record_bytes = record_bytes + size - old_size
end

local function is_claimed(claim)
  local expiry = get(claims, claim)
  return expiry and tonumber(expiry) > now
end

local function get_records(keys)
  local fields, found = {}, {}
  for i, key in ipairs(keys) do fields[2 * i - 1], fields[2 * i] = 's' .. key, 'v' .. key end
  read_ahead(records, fields)
  for i, key in ipairs(keys) do
    local version = live_version(get(records, fields[2 * i - 1]))
    found[i] = {key, version ~= 0 and get(records, fields[2 * i]), version}
  end
  return found
end

-- `from` is a bound as ZRANGEBYLEX takes it.
local function list_records(prefix, from, limit)
  local found = {}
  while #found < limit do
    local keys = between(record_names, from, '(' .. prefix .. LAST, min(limit - #found, STEP))
    if #keys == 0 then break end
    for _, record in ipairs(get_records(keys)) do
      if record[2] then found[#found + 1] = record end
    end
    from = '(' .. keys[#keys]
  end
  return found
end

local function expired_in(set)
  flush(set)
  return call('ZRANGEBYSCORE', set.key, '-inf', time_text(now), 'LIMIT', '0', STEP)
end

-- Says whether there is more to do.
local function sweep_records()
  local lapsed, keys = expired_in(claims), expired_in(record_expiries)
  for _, claim in ipairs(lapsed) do put(claims, claim, false) end
  for _, key in ipairs(keys) do
    local stamp = stamp_of(key)
    local expiry = stamp and select(2, parse(STAMP, stamp)) or now
    if expiry == 0 or expiry > now then
      put(record_expiries, key, expiry ~= 0 and time_text(expiry))
    else
      delete_record(key)
    end
  end
  return #lapsed == STEP or #keys == STEP
end

local function flush_records()
  flush(records)
  flush(record_names)
  flush(record_expiries)
  flush(claims)
end
