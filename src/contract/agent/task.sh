# What each task begins with.

. "$app_home/lib/variables.sh"
PATH=$PATH:$app_home:${app_home%/*}/local/bin

# Anything else becomes an error of syntax.
app_number() {
  case ${1#-} in
    '' | *[!0-9]*) printf '@' ;;
    *) printf '%s' "$1" ;;
  esac
}

# Tells ready.sh how a start-up task fares, and since when.
app_note() {
  read -r app_now _ </proc/uptime
  echo "$1 ${app_now%.*} $2" >"$app_record"
}

app_begin() {
  app_record=$app_home/task-$1
  if [ -e "$app_record" ]; then app_note retrying; else app_note running; fi
  trap 'app_status=$?; if [ $app_status = 0 ]; then app_note ended; else app_note failed $app_status; fi' EXIT
}
