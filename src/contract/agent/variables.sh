# An app's variables. Like all of these scripts, it needs nothing but the shell's own commands.

. "$app_home/replica"
export APP_REP_ID APP_HOST_ID

app_define() { "$app_visitor" "$app_scope$1" "$2"; }

# Calls $1 with the name and the value of each.
app_each() {
  app_visitor=$1 app_scope=
  . "$app_home/self/own.sh"
  app_scope=self. app_address=$app_own_address
  . "$app_home/self/variables.sh"
  app_address=
  for app_folder in "$app_home"/deps/*; do
    [ -d "$app_folder" ] || continue
    app_scope=deps.${app_folder##*/}.
    . "$app_folder/variables.sh"
  done
}

app_match() { [ "$1" != "$app_wanted" ] || app_value=$2 app_found=1; }

# Sets app_value. A name that is not known stays as it was written.
app_lookup() {
  app_wanted=$1 app_value="\${$1}" app_found=
  app_each app_match
  [ -n "$app_found" ] || printf 'inagent: there is no variable %s\n' "$1" >&2
}
