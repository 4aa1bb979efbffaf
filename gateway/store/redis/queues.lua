-- Items in their queues and lanes.
--
--   ITEMS       'b' ID                    the body
--               ID                        all else about the item
--               'l' QUEUE \0 LANE         the ids of the lane's head and of the last to join it
--               'n' ID                    the id of the next to join the item's lane
--   ITEM_INDEX  'p' QUEUE \0 ID           pending
--               'd' QUEUE \0 ID           dead
--               'g' QUEUE \0 LANE \0 ID   gathered, and not settled since
--               'r' QUEUE \0 TIME ID      the head of a free lane, due at TIME
--               'h' QUEUE \0 TIME ID      the head of a lane that a lease holds until TIME
--   META        'pause:' QUEUE and 'rate:' QUEUE, the microsecond before which nothing is leased
--               'shared:' NAME            the next free turn at a shared rate
--               'turn:' QUEUE             the turn that the queue has booked
--
-- The head of each lane, and each item without a lane, has one 'r' or 'h' member: its `slot`.
-- An item that leaves from the middle of a lane leaves its link behind, until the head gets there.

local ITEM_OVERHEAD = 600
local DONE, RETRY, RELEASE, DEAD, DISCARD = 0, 1, 2, 3, 4

local items, item_index = hash_at(ITEMS), sorted_set_at(ITEM_INDEX)

-- All who load an item in this run get the same table. False is an item that is gone.
local loaded = {}

-- `struct` packs several times faster than `cmsgpack`, but knows no false: LAST stands in for it.
local ITEM = '<ddddddBBBsssssI4c0'

local function save_item(item)
  local slot = item.slot or LAST
  put(items, item.id, pack(ITEM,
    item.pushed, item.due, item.size, item.attempts, item.lease, item.held_until,
    item.solo and 1 or 0, item.gathered and 1 or 0, item.dead and 1 or 0,
    item.queue, item.lane or LAST, item.entry or LAST, item.progress or LAST, item.failure or LAST,
    #slot, slot))
end

local function load_item(id)
  if loaded[id] ~= nil then return loaded[id] end
  local packed = get(items, id)
  if not packed then return false end
  local pushed, due, size, attempts, lease, held_until, solo, gathered, dead,
    queue, lane, entry, progress, failure, slot = parse(ITEM, packed)
  loaded[id] = {
    id = id, pushed = pushed, due = due, size = size, attempts = attempts, lease = lease,
    held_until = held_until, solo = solo == 1, gathered = gathered == 1, dead = dead == 1,
    queue = queue, lane = lane ~= LAST and lane, entry = entry ~= LAST and entry,
    slot = slot ~= LAST and slot, progress = progress ~= LAST and progress,
    failure = failure ~= LAST and failure,
  }
  return loaded[id]
end

-- Gives the items that members of the index name.
local function load_items(members)
  local ids, found = {}, {}
  for i = 1, #members do ids[i] = id_in(members[i]) end
  read_ahead(items, ids)
  for i = 1, #ids do found[i] = load_item(ids[i]) end
  return found
end

local function describe_items(list)
  local bodies, rows = {}, {}
  for i = 1, #list do bodies[i] = 'b' .. list[i].id end
  read_ahead(items, bodies)
  for i = 1, #list do
    local item = list[i]
    rows[i] = {item.id, item.queue, item.lane, get(items, bodies[i]), item.progress, item.failure,
      item.attempts, now - item.pushed, item.due - now, item.entry, item.lease, item.dead}
  end
  return rows
end

local function in_queue(kind, queue)
  return kind .. queue .. '\0'
end

local function member_of(kind, item)
  return kind .. item.queue .. '\0' .. item.id
end

local function queue_in(member)
  return sub(member, 2, -18)
end

local function lane_of(item)
  return 'l' .. item.queue .. '\0' .. item.lane
end

local function gathered_with(item)
  return 'g' .. item.queue .. '\0' .. item.lane .. '\0'
end

local function slot_for(head)
  local held_until = head.held_until
  if head.gathered and head.lane then
    local out = range(item_index, gathered_with(head), '1')[1]
    if out then held_until = max(held_until, load_item(id_in(out)).held_until) end
  end
  local held = held_until > now
  return (held and 'h' or 'r') .. head.queue .. '\0' ..
    time_text(held and held_until or head.due) .. head.id
end

-- Saves the head of a lane, in the slot where it now belongs.
local function place(head)
  local slot = slot_for(head)
  if slot ~= head.slot then
    if head.slot then put(item_index, head.slot, false) end
    put(item_index, slot, LISTED)
    head.slot = slot
  end
  save_item(head)
end

-- Says whether the item is the lane's head.
local function join_lane(item)
  local lane = lane_of(item)
  local ends = get(items, lane)
  if ends then put(items, 'n' .. sub(ends, 17), item.id) end
  put(items, lane, (ends and sub(ends, 1, 16) or item.id) .. item.id)
  return not ends
end

-- Moves a lane's head on to the first item that is still pending, and places that.
local function advance_lane(lane)
  local ends = get(items, lane)
  local id, last = sub(ends, 1, 16), sub(ends, 17)
  local head = load_item(id)
  while not head or head.dead do
    if id == last then return put(items, lane, false) end
    local link = 'n' .. id
    id = get(items, link)
    put(items, link, false)
    head = load_item(id)
  end
  put(items, lane, id .. last)
  place(head)
end

local function push_item(queue, lane, body, delay, solo, entry)
  local item = {
    id = id_text(next_id()), queue = queue, lane = lane, pushed = now, due = now + delay,
    size = #body, solo = solo, entry = entry, attempts = 0, lease = 0, held_until = 0,
    gathered = false, dead = false, slot = false, progress = false, failure = false,
  }
  put(items, 'b' .. item.id, body)
  put(item_index, member_of('p', item), LISTED)
  if not lane or join_lane(item) then place(item) else save_item(item) end
  item_bytes = item_bytes + item.size + ITEM_OVERHEAD
end

local function leave_queue(item)
  put(item_index, member_of(item.dead and 'd' or 'p', item), false)
  if item.slot then put(item_index, item.slot, false) end
  item.slot = false
end

local function can_settle(id, queue, lease, fate)
  local item = load_item(id)
  if not item or item.queue ~= queue or item.dead ~= (fate == DISCARD) then return false end
  return fate == DISCARD or (lease ~= 0 and lease == item.lease)
end

local function pause_queue(queue, pause)
  local field, ends = 'pause:' .. queue, now_us + pause * 1000
  if ends > tonumber(call('HGET', META, field) or 0) then call('HSET', META, field, ends) end
end

-- Gives the lane that must be advanced once the whole commit is settled, if there is one.
local function settle_item(id, fate, delay, pause, progress, failure, note)
  local item = load_item(id)
  local lane = item.lane and not item.dead and lane_of(item)
  if pause > 0 then pause_queue(item.queue, pause) end
  if note and item.entry then add_note(item.entry, note) end
  if item.gathered and lane then put(item_index, gathered_with(item) .. id, false) end

  if fate == DONE or fate == DISCARD then
    leave_queue(item)
    put(items, id, false)
    put(items, 'b' .. id, false)
    item_bytes = item_bytes - item.size - ITEM_OVERHEAD
    loaded[id] = false
    return lane
  end
  item.lease, item.held_until, item.due = 0, 0, now + delay
  item.progress, item.failure = progress or item.progress, failure or item.failure
  if fate ~= RELEASE then item.attempts = item.attempts + 1 end
  if fate == DEAD then
    leave_queue(item)
    item.dead, item.due = true, now
    put(item_index, member_of('d', item), LISTED)
  end
  if item.slot and not lane then place(item) else save_item(item) end
  return lane
end

local function browse_items(queue, dead, after, limit)
  local members = range(item_index, in_queue(dead and 'd' or 'p', queue), limit, after)
  return describe_items(load_items(members))
end

local function find_item(id)
  return describe_items({load_item(id) or nil})
end

-- The first member of each queue that has items of this kind.
local function first_members(kind)
  local members, member = {}, range(item_index, kind, '1')[1]
  while member do
    members[#members + 1] = member
    member = range(item_index, kind, '1', queue_in(member) .. '\0' .. LAST)[1]
  end
  return members
end

-- The caller sorts them.
local function list_queues()
  local queues, seen = {}, {}
  for _, kind in ipairs({'p', 'd'}) do
    for _, member in ipairs(first_members(kind)) do
      local name = queue_in(member)
      if not seen[name] then
        seen[name] = true
        local age = kind == 'p' and max(now - load_item(id_in(member)).pushed, 0) or 0
        queues[#queues + 1] = {name, count(item_index, in_queue('p', name)),
          count(item_index, in_queue('d', name)), age}
      end
    end
  end
  return queues
end

local function queue_with_most_dead()
  local worst, most = false, 0
  for _, member in ipairs(first_members('d')) do
    local dead = count(item_index, in_queue('d', queue_in(member)))
    if dead > most then worst, most = queue_in(member), dead end
  end
  return worst
end

-- What this run has dropped, as pairs of a queue and a count; and how many more it may.
local dropped, drops_left = {}, 10 * STEP

-- Frees `bytes` by dropping the oldest dead items of the queue that has most, but leaves `keep` in
-- all queues together. Says whether the next run must go on with it.
local function drop_dead(bytes, keep)
  local goal, surplus = item_bytes - bytes, count(item_index, 'd') - keep
  while item_bytes > goal and surplus > 0 do
    if drops_left == 0 then return true end
    local queue, gone = queue_with_most_dead(), 0
    local oldest = range(item_index, in_queue('d', queue), min(surplus, drops_left, STEP))
    for _, member in ipairs(oldest) do
      if item_bytes <= goal then break end
      settle_item(id_in(member), DISCARD, 0, 0)
      gone = gone + 1
    end
    dropped[#dropped + 1] = {queue, gone}
    surplus, drops_left = surplus - gone, drops_left - gone
  end
  return false
end
