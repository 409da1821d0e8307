"""The Lua scripts of the Redis store.

A lease is a hash of owner, expires, sequence and writer. It has no TTL, so that a volatile-*
eviction policy leaves it alone. With a `#!lua` line, a Redis at maxmemory refuses a script before it
starts rather than midway; the lease's own scripts are let through, so that a full Redis keeps its learner.
"""

_READ_LEASE = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local owner, expires = unpack(redis.call('HMGET', KEYS[1], 'owner', 'expires'))
local is_held = owner and tonumber(expires) > now
"""

# A server may withhold INFO, and then its policy cannot be known.
_REFUSE_EVICTION = r"""
local memory = redis.pcall('INFO', 'memory')
if type(memory) == 'string' and not memory:find('\nmaxmemory:0\r') then
    local policy = memory:match('maxmemory_policy:(allkeys%S+)')
    if policy then return redis.error_reply('EVICTS ' .. policy) end
end
"""

# KEYS: the lease. ARGV: owner, milliseconds, and '1' if a free lease may be taken.
HOLD = f"""#!lua flags=allow-oom
{_READ_LEASE}{_REFUSE_EVICTION}
if owner ~= ARGV[1] and (is_held or ARGV[3] ~= '1') then return 0 end
redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'expires', string.format('%d', now + ARGV[2]))
return 1
"""

# KEYS: the lease. ARGV: owner.
RELEASE = """#!lua flags=allow-oom
if redis.call('HGET', KEYS[1], 'owner') == ARGV[1] then redis.call('HDEL', KEYS[1], 'owner', 'expires') end
"""

# KEYS: the lease.
HOLDER = f"""#!lua flags=no-writes
{_READ_LEASE}
return is_held and owner
"""

# KEYS: the lease, each hash that moves and its target (itself, to delete it), then the hashes that change.
# ARGV: owner, sequence, the count of moves, then for each hash that changes the counts of arguments to HDEL
# and to HSET, and those arguments.
WRITE = f"""#!lua
{_REFUSE_EVICTION}
local owner, last, writer = unpack(redis.call('HMGET', KEYS[1], 'owner', 'sequence', 'writer'))
local step, moves = ARGV[2] - (last or 0), tonumber(ARGV[3])
if owner ~= ARGV[1] or not (step == 1 or step == 0 and writer == owner) then return 0 end
if step == 0 and writer == ARGV[1] then return 1 end  -- A repeat, which must not move anything again.

-- Redis has no rollback, so whatever could fail midway must fail before the first change.
local may = redis.acl_check_cmd
for _, key in ipairs(KEYS) do
    redis.call('HLEN', key)
    local may_move = may('UNLINK', key) and may('RENAME', key, key)
    if not (may_move and may('HDEL', key, '') and may('HSET', key, '', '')) then
        return redis.error_reply('NOPERM this user needs HSET, HDEL, UNLINK and RENAME on ' .. key)
    end
end

for index = 2, 2 * moves, 2 do
    redis.call('UNLINK', KEYS[index + 1])
    if redis.call('HLEN', KEYS[index]) > 0 then redis.call('RENAME', KEYS[index], KEYS[index + 1]) end
end
local at = 4
local function call_in_slices(command, key, count)
    for first = at, at + count - 1, 2000 do  -- unpack() takes under 8,000 values.
        redis.call(command, key, unpack(ARGV, first, math.min(first + 2000, at + count) - 1))
    end
    at = at + count
end
for index = 2 + 2 * moves, #KEYS do
    local deleting, setting = tonumber(ARGV[at]), tonumber(ARGV[at + 1])
    at = at + 2
    call_in_slices('HDEL', KEYS[index], deleting)
    call_in_slices('HSET', KEYS[index], setting)
end
redis.call('HSET', KEYS[1], 'sequence', ARGV[2], 'writer', owner)
return 1
"""

PROBE = "#!lua\nreturn 0"  # Refused by a full Redis, like any script that may write.

# KEYS: the newer and the older generation. ARGV: the limit, then fields and values.
REMEMBER = """#!lua
local size, limit = redis.call('HLEN', KEYS[1]), tonumber(ARGV[1])
for at = 2, #ARGV, 2 do
    if size >= limit then
        redis.call('UNLINK', KEYS[2])  -- RENAME alone would free it while everyone waits.
        redis.call('RENAME', KEYS[1], KEYS[2])
        size = 0
    end
    size = size + redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1])
end
"""

# KEYS: the newer and the older generation. ARGV: a field.
RECALL = """#!lua flags=no-writes
return redis.call('HGET', KEYS[1], ARGV[1]) or redis.call('HGET', KEYS[2], ARGV[1])
"""
