# The container's first process. It reaps orphans, and at the end lets the daemons stop.

stop() {
  kill -TERM -1
  while kill -0 -1 && { sleep 0.1 || sleep 1; }; do :; done
  exit 0
} 2>/dev/null
trap stop TERM INT

# Nothing ever comes from a terminal that has no other end.
read -r _ </dev/ptmx &
wait $!
