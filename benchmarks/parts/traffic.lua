-- wrk script: sends the lines of a file (method, path and body, separated by tabs) in order.
-- Arguments: the file, the API key, and "once" or "cycle".
local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int, int);")
local SIGINT = 2
local requests, sent, once, thread = {}, 0, true, nil

function setup(only_thread)
  thread = only_thread
end

function init(arguments)
  once = arguments[3] == "once"
  local headers = { ["Content-Type"] = "application/json", ["Authorization"] = "Bearer " .. arguments[2] }
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("^(.-)\t(.-)\t(.*)$")
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "" and body or nil)
  end
end

function request()
  if once and sent == #requests then
    -- A repeat would be a cache hit, so end the run here; wrk reports the time that it really took.
    ffi.C.kill(ffi.C.getpid(), SIGINT)
    wrk.thread:stop()
    return ""
  end
  sent = sent + 1
  used = sent
  return requests[(sent - 1) % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests": %d, "microseconds": %d, "p50": %d, "p99": %d, "failed": %d, "used": %d}\n',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, thread:get("used")
  ))
end
