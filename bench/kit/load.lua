-- Arguments: a file with one request body a line, and requests a second (0 for no limit).
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } stamp; int clock_gettime(int, stamp *);")
local bodies, ready, threads, stamp = {}, {}, {}, ffi.new("stamp")
local serial, rate, due = 0, 0, 0
sent = 0

local fillers = {
  n = function() return math.random(1000, 999999) end,
  h = function() return string.format("7%07x%08x", math.random(2 ^ 27), math.random(2 ^ 30)) end,
  w = function()
    serial = serial + 1
    local letters, rest = "zq", serial
    while rest > 0 do
      letters, rest = letters .. string.char(103 + rest % 20), math.floor(rest / 20)
    end
    return letters
  end,
}
local function fill(letter) return fillers[letter]() end

local function post(body)
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end

local function pace()
  ffi.C.clock_gettime(1, stamp)
  local now = tonumber(stamp.s) + tonumber(stamp.ns) / 1e9
  due = math.max(due + 1 / rate, now - 0.1)
  return math.max(0, math.floor((due - now) * 1000))
end

function setup(thread) threads[#threads + 1] = thread end

function init(args)
  for body in io.lines(args[1]) do
    bodies[#bodies + 1] = body
    ready[#bodies] = not body:find("@") and post(body)
  end
  rate = tonumber(args[2])
  if rate > 0 then delay = pace end
end

function request()
  sent = sent + 1
  local n = sent % #bodies + 1
  return ready[n] or post((bodies[n]:gsub("@([nhw])", fill)))
end

function done(summary)
  local e = summary.errors
  io.write(string.format("\n%d %d %d %d\n", threads[1]:get("sent"), summary.requests - e.status,
    e.status + e.connect + e.read + e.write + e.timeout, summary.duration))
end
