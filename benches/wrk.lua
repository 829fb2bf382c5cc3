-- For wrk: uploads the files that follow `--` in turn, and prints a summary as JSON. wrk.py runs it.
local uploads, sent = {}, 0

function init(files)
  for index, name in ipairs(files) do
    local file = assert(io.open(name, "rb"))
    uploads[index] = wrk.format("POST", nil, nil, file:read("*a"))
    file:close()
  end
end

function request()
  sent = sent + 1
  return uploads[(sent - 1) % #uploads + 1]
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format('{"answered": %d, "failed": %d, "microseconds": %d}', summary.requests, failed, summary.duration))
end
