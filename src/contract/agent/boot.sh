# Makes a container what InnerStack's tasks expect. It runs as root, before them.
set -e
app_home=${0%/lib/*}

read -r host </proc/sys/kernel/hostname
own=127.0.0.1
while read -r address name _; do
  case $address in *:*) ;; *) [ "$name" != "$host" ] || own=$address ;; esac
done </etc/hosts
echo "APP_REP_ID=$RUNE_INSTANCE_ORDINAL APP_HOST_ID=$RUNE_NODE_ID app_own_address=$own" >"$app_home/replica"

. "$app_home/lib/task.sh"
app_begin inagent-boot

app_file() { IFS= read -r line <"$app_home/$1" && printf '%s' "$line"; }
. "$app_home/self/replica.sh" >"$app_home/app_replica.json"

enrol() {
  [ ! -e "$1" ] || while IFS=: read -r name _; do [ "$name" != action ] || return 0; done <"$1"
  echo "$2" >>"$1"
}
enrol /etc/passwd "action:x:2048:2048::$HOME:/bin/sh"
enrol /etc/group action:x:2048:

command -v mkdir >/dev/null && command -v chown >/dev/null || exit 0
for folder in local local/bin local/share local/profile.d var var/tmp var/log; do
  [ -e "$HOME/$folder" ] || { mkdir "$HOME/$folder" && chown 2048:2048 "$HOME/$folder"; }
done
