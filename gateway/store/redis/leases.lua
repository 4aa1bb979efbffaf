-- Leases. One that has lapsed frees its lane, but stays good until another takes the item.

-- Idle time earns a rate no more than this.
local BURST_US = 10000
-- A queue that comes this late for its turn at a shared rate books another.
local TURN_LAPSE_US = 1000000
-- The most items that one lease takes one by one, and that a gathering looks at.
local LEASE_STEP, GATHER_STEP = 2000, 6000
local NEVER = -1

local function heads_until_now(kind, queue, limit)
  local prefix = in_queue(kind, queue)
  return load_items(between(item_index, '[' .. prefix, '(' .. prefix .. time_text(now + 1), limit))
end

-- Up to `limit` heads that are due, once lapsed leases have freed their lanes.
local function due_heads(queue, depth, limit)
  local due = limit > 0 and heads_until_now('r', queue, limit) or {}
  if #due == depth then return due end -- so no item is under a lease
  local lapsed = heads_until_now('h', queue, LEASE_STEP)
  for _, head in ipairs(lapsed) do place(head) end
  return limit > 0 and #lapsed > 0 and heads_until_now('r', queue, limit) or due
end

local function hold(item, term)
  item.held_until = term > 0 and now + term or 0
  if item.slot then place(item) else save_item(item) end
end

-- `leases` maps ids to their proofs. A term of 0 gives them up.
local function renew_leases(term, leases)
  for id, lease in pairs(leases) do
    local item = load_item(id)
    if item and item.lease == lease then hold(item, term) end
  end
  -- A head may have been placed by what the rest of its gathering said before.
  for id in pairs(leases) do
    local item = load_item(id)
    if item and item.gathered and item.slot then place(item) end
  end
  return {}
end

-- Gives the items to lease as one, or nil if no more than `over` can be gathered.
local function gather(queue, over, max_items, max_bytes)
  local taken, bytes, found, full, blocked, after = {}, 0, 0, false, {}, nil
  for _ = 1, GATHER_STEP / STEP do
    local members = range(item_index, in_queue('p', queue), STEP, after)
    for _, item in ipairs(load_items(members)) do
      after = item.id
      if item.solo or item.held_until > now or (item.slot and item.slot:sub(1, 1) == 'h') then
        if item.lane then blocked[item.lane] = true end
      elseif not blocked[item.lane] then
        found, bytes = found + 1, bytes + item.size
        full = found > max_items or (found > 1 and bytes > max_bytes)
        if not full then taken[found] = item end
        if full and found > over then return taken end
      end
    end
    if #members < STEP then break end
  end
  return found > over and taken or nil
end

local function time_to_next(queue, opens_us)
  local slot = range(item_index, in_queue('r', queue), '1')[1]
  if not slot then return NEVER end
  return max(slot:sub(-29, -17) - now, math.ceil((opens_us - now_us) / 1000), 0)
end

-- Gives the microsecond of the queue's turn at a shared rate. If that has come, it is used up.
local function take_turn(queue, shared, interval_us, burst)
  local booked, free = 'turn:' .. queue, 'shared:' .. shared
  local times = call('HMGET', META, booked, free)
  local turn_us = tonumber(times[1] or 0)
  if turn_us < now_us - TURN_LAPSE_US then
    turn_us = max(tonumber(times[2] or 0), now_us - BURST_US - burst * interval_us)
    call('HSET', META, free, turn_us + interval_us, booked, turn_us)
  end
  if turn_us <= now_us then call('HDEL', META, booked) end
  return turn_us
end

local function move_back(field, span_us)
  local time_us = span_us > 0 and call('HGET', META, field)
  if time_us then call('HSET', META, field, time_us - span_us) end
end

local function lease_items(queue, limit, interval_us, burst, term, over, max_items, max_bytes,
                           shared, shared_interval_us, shared_burst, refund)
  move_back('rate:' .. queue, refund * interval_us)
  if shared then
    move_back('shared:' .. shared, refund * shared_interval_us)
    limit = min(limit, 1)
  end
  local depth = count(item_index, in_queue('p', queue))
  if depth == 0 then return {false, 0, NEVER, {}} end

  local gates = call('HMGET', META, 'pause:' .. queue, 'rate:' .. queue)
  local opens_us = tonumber(gates[1] or 0)
  if interval_us > 0 then
    opens_us = max(opens_us, tonumber(gates[2] or 0))
    -- A lease that comes a little late does not delay the next. After a rest, slots start anew.
    local earned_us = BURST_US + burst * interval_us
    if opens_us < now_us - earned_us then
      opens_us = now_us - earned_us + earned_us % interval_us
    end
    limit = min(limit, floor((now_us - opens_us) / interval_us) + 1)
  end
  local due = due_heads(queue, depth, opens_us <= now_us and min(limit, LEASE_STEP) or 0)
  if shared and #due > 0 then
    local turn_us = take_turn(queue, shared, shared_interval_us, shared_burst)
    if turn_us > now_us then return {false, depth, time_to_next(queue, turn_us), {}} end
  end

  local gathered = #due > 0 and over > 0 and depth > over and
    gather(queue, over, max_items, max_bytes) or false
  local leased, lease = gathered or due, next_id()
  for _, item in ipairs(leased) do
    item.lease = lease
    if gathered then item.gathered = true end
    hold(item, term)
  end
  for _, item in ipairs(gathered or {}) do
    if item.lane then put(item_index, gathered_with(item) .. item.id, LISTED) end
  end

  if interval_us > 0 and #leased > 0 then
    opens_us = opens_us + interval_us * (gathered and 1 or #leased)
    call('HSET', META, 'rate:' .. queue, opens_us)
  end
  local wait = #leased == depth and NEVER or time_to_next(queue, opens_us)
  return {gathered and 1, depth, wait, describe_items(leased)}
end
