# ready.sh PORT TASK... says whether an app has started. A spec does not tell a task that sets up from one that is the
# daemon, so the port decides, or that all have ended well, or else that none has failed for a while.
app_home=${0%/lib/*} port=$1
shift

PATIENCE_WHILE_RUNNING=15
PATIENCE_ONCE_ENDED=5

refuse() { echo "$1"; exit 1; }

listens() {
  wanted=$(printf '%04X' "$port")
  for table in /proc/net/tcp /proc/net/tcp6; do
    [ ! -e $table ] || while read -r _ own _ state _; do
      [ "${own##*:} $state" != "$wanted 0A" ] || return 0
    done <$table
  done
  return 1
}

read -r now _ </proc/uptime
now=${now%.*} latest=0 unfinished=
for task do
  state=waiting since=0
  [ ! -e "$app_home/task-$task" ] || read -r state since status <"$app_home/task-$task" || since=$now
  case $state in
    ended) ;;
    failed) refuse "The task $task failed with status $status." ;;
    retrying) [ $((now - since)) -ge $PATIENCE_WHILE_RUNNING ] || refuse "The task $task failed, and is being tried again." ;;
    *) unfinished=$task ;;
  esac
  [ "$since" -le $latest ] || latest=$since
done

[ $latest != 0 ] || refuse "No task has begun."
[ "$port" = 0 ] || ! listens || exit 0
if [ -n "$unfinished" ]; then
  [ $((now - latest)) -ge $PATIENCE_WHILE_RUNNING ] || refuse "The task $unfinished has not ended."
elif [ "$port" != 0 ]; then
  [ $((now - latest)) -ge $PATIENCE_ONCE_ENDED ] || refuse "Nothing listens on port $port."
fi
