# Lays a field over a config file, key by key, and leaves the rest of the file as it is written.
#
# The field arrives parsed, as numbered branches under the root, 0. Each has a key, that key as the format writes it,
# and either a text, which is its value on one line, or branches of its own.

BLANK=" $TAB$CR$NL"

unknown() { fail "there is no config field $field"; }
unfit() { fail "the field $field is not a mapping that can be merged into $file"; }
malformed() { fail "$file is not a mapping in $format"; }

# How a variable's value is written in the field's text.
raw() { app_lookup "$1"; say "$app_value"; }
in_string() { app_lookup "$1"; escape "$app_value"; say "$escaped"; }
in_line() {
  app_lookup "$1"
  case $format:$app_value in
    properties:* | *[$NL$CR]*) escape "$app_value"; say "$escaped" ;;
    *) say "$app_value" ;;
  esac
}
alone() {
  case ${1#-} in
    '' | *[!0-9.]* | .* | *. | *.*.* | 0[0-9]* | ?????????????*) ;;
    *) say "$1"; return ;;
  esac
  case $1 in true | false) say "$1" ;; *) escape "$1"; say "\"$escaped\"" ;; esac
}

count=0 branches_0= written_0= text_0= surveying=
branch() {
  count=$((count + 1))
  eval "branches_$1=\"\$branches_$1 $count\" key_$count=\$2 written_$count=\$3 text_$count=\$4"
  eval "branches_$count= placed_$count="
}

load() { eval "written=\$written_$1 text=\$text_$1"; }
place() { eval "placed_$1=1"; }

# Sets found to the branch of $1 that has the key $2, and loads it.
seek() {
  eval "candidates=\$branches_${1:-none}"
  for found in $candidates; do
    eval "candidate=\$key_$found"
    [ "$candidate" != "$2" ] || { load "$found"; return 0; }
  done
  found=
  return 1
}

# Loads each branch of $1 that the file lacks, and calls $2 with it and $3.
each_new() {
  local one all is_placed
  [ -z "$surveying" ] || return 0
  eval "all=\$branches_${1:-none}"
  for one in $all; do
    eval "is_placed=\$placed_$one"
    [ -n "$is_placed" ] || { load "$one"; "$2" "$one" "$3"; }
  done
}

read_line() { IFS= read -r line || [ -n "$line" ]; }

trim() {
  trimmed=${1#"${1%%[!$BLANK]*}"}
  trimmed=${trimmed%"${trimmed##*[!$BLANK]}"}
}

unquote() {
  case $1 in [\"\']*) name=${1#?} name=${name%?} ;; *) name=$1 ;; esac
}

ends_escaped() {
  set -- "${1##*[!\\]}"
  [ $((${#1} % 2)) = 1 ]
}

case $file in
  *.json) format=json ;;
  *.toml) format=toml ;;
  *.yaml | *.yml) format=yaml ;;
  *.ini | *.cfg | *.conf | *.cnf) format=ini ;;
  *.properties) format=properties ;;
  *) format= ;;
esac
. "$app_home/self/overlays.sh"
for part in flow yaml toml lines; do . "$app_home/lib/merge-$part.sh"; done

base=$file
[ -e "$base" ] || base=/dev/null
# New keys go at the top of their section, so a first reading finds which are new.
case $format in toml | ini)
  surveying=1
  "merge_$format" <"$base" >/dev/null || exit 1
  surveying=
  ;;
esac
convert "merge_$format" "$base" "$file"
