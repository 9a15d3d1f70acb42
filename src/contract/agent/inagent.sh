#!/bin/sh
# InnerStack's commands for config files. A file is written only once all of its text is known.
set -e
LC_ALL=C
app_home=${0%/*}
[ -d "$app_home/lib" ] || app_home=/home/action/.innerstack
. "$app_home/lib/variables.sh"

NL='
'
TAB=$(printf '\t') CR=$(printf '\r')

say() { printf '%s' "$1"; }
fail() { printf 'inagent: %s\n' "$1" >&2; exit 1; }
usage() { fail 'use config-render --in FILE --out FILE, config-merge --config FILE --with-config-field FIELD, or config-export'; }

# Sets escaped to $1 as a JSON string has it.
escape() {
  escaped=
  while :; do
    plain=${1%%[\\\"$NL$TAB$CR]*}
    escaped=$escaped$plain
    set -- "${1#"$plain"}"
    case $1 in
      '') return 0 ;;
      "$NL"*) escaped=$escaped'\n' ;;
      "$TAB"*) escaped=$escaped'\t' ;;
      "$CR"*) escaped=$escaped'\r' ;;
      \"*) escaped=$escaped'\"' ;;
      *) escaped=$escaped\\\\ ;;
    esac
    set -- "${1#?}"
  done
}

render_line() {
  rest=$1
  while case $rest in *'${'*'}'*) ;; *) false ;; esac; do
    say "${rest%%'${'*}"
    rest=${rest#*'${'}
    name=${rest%%'}'*}
    case $name in
      *[!A-Za-z0-9_.-]*) say '${' ;;
      self.* | deps.* | app.* | ipk.*)
        app_lookup "$name"
        say "$app_value"
        rest=${rest#*'}'}
        ;;
      *) say '${' ;;
    esac
  done
  say "$rest"
}

render() {
  while IFS= read -r line; do render_line "$line$NL"; done
  render_line "$line"
}

# Writes to $3 what the command $1 makes of $2.
convert() {
  output=$("$1" <"$2" && say .) || exit 1
  case $3 in ?*/*) [ -d "${3%/*}" ] || mkdir -p "${3%/*}" ;; esac
  say "${output%.}" >"$3"
}

export_one() {
  escape "$2"
  say "$comma$NL  \"$1\": \"$escaped\""
  comma=,
}

action= from= to= file= field= comma=
while [ $# -gt 0 ]; do
  case $1 in
    config-*) action=$1; shift; continue ;;
    --*=*) flag=${1%%=*} value=${1#*=}; shift ;;
    *) [ $# -gt 1 ] || usage; flag=$1 value=$2; shift 2 ;;
  esac
  case $flag in
    --in) from=$value ;;
    --out) to=$value ;;
    --config) file=$value ;;
    --with-config-field) field=${value#cfg/} ;;
    *) usage ;;
  esac
done

case $action in
  config-render)
    [ -n "$from" ] && [ -n "$to" ] || usage
    [ -r "$from" ] && [ ! -d "$from" ] || fail "cannot read $from"
    convert render "$from" "$to"
    ;;
  config-merge)
    [ -n "$file" ] && [ -n "$field" ] || usage
    . "$app_home/lib/merge.sh"
    ;;
  config-export)
    say '{'
    app_each export_one
    say "$NL}$NL"
    ;;
  *) usage ;;
esac
