-- Arguments: method, path, body, the first serial, how many serials to cycle through, then headers as name and value.
-- Each run of twelve @ in the request becomes the serial, so its length never changes.
local pieces, first, cycle, sent = {}, 0, 0, 0

function init(args)
  for at = 6, #args, 2 do wrk.headers[args[at]] = args[at + 1] end
  local template = wrk.format(args[1], args[2], nil, args[3] ~= "" and args[3] or nil)
  for piece in (template .. "@"):gmatch("([^@]+)@+") do table.insert(pieces, piece) end
  first, cycle = tonumber(args[4]), tonumber(args[5])
end

function request()
  sent = sent + 1
  return table.concat(pieces, string.format("%012d", first + sent % cycle))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"count":%d,"seconds":%f,"failures":%d,"p50Ms":%f,"p99Ms":%f}',
    summary.requests, summary.duration / 1e6, errors.connect + errors.read + errors.write + errors.status,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
