# TOML's tables and dotted keys.

toml_pair() {
  [ -n "$text" ] || return 0
  say "$heading$2$written = $text$NL"
  heading=
  place "$1"
}

# What is still new at the end belongs to tables that the file lacks.
toml_table() {
  local path="$2$written"
  [ -z "$text" ] || return 0
  heading="$NL[$path]$NL"
  each_new "$1" toml_pair
  each_new "$1" toml_table "$path."
}

toml_step() {
  [ -n "$at" ] || return 0
  load "$at"
  if [ -n "$text" ]; then is_replaced=1 at=; return; fi
  [ -z "$prefix" ] || [ "$2" != '=' ] || each_new "$at" toml_pair "$prefix"
  seek "$at" "$1" || :
  at=$found prefix=$prefix$written.
}

# Reads a key up to the token $2 into head, and follows it from the branch $1 to at. It may lie below a new value.
toml_key() {
  at=$1 head= prefix= is_replaced=
  while [ "$token" != "$2" ]; do
    head=$head$space$token
    case $token in
      '') malformed ;;
      [\"\']*) unquote "$token"; toml_step "$name" "$2" ;;
      *)
        parts=$token.
        while [ -n "$parts" ]; do
          [ -z "${parts%%.*}" ] || toml_step "${parts%%.*}" "$2"
          parts=${parts#*.}
        done
        ;;
    esac
    next
  done
  head=$head$space$token
}

toml_header() {
  opening='['
  case $rest in '['*) opening='[[' rest=${rest#?} ;; esac
  next
  toml_key 0 ']'
  table=$at is_muted=$is_replaced
  [ -z "$at" ] || { load "$at"; [ "$text$opening" = '[' ] || is_muted=1 table=; }
  [ -n "$is_muted" ] || say "$opening$head$rest"
  rest=
  each_new "$table" toml_pair
}

toml_assignment() {
  toml_key "$table" '='
  next
  keep=say
  [ -z "$is_muted$is_replaced" ] || keep=:
  $keep "$head"
  if [ -n "$at" ]; then flow_value "$at"; keep=:; else pass $keep; fi
  while trim "${rest%%#*}"; [ -n "$trimmed" ]; do next; pass $keep; done
  [ -z "$is_muted$is_replaced" ] || rest=
}

merge_toml() {
  table=0 is_muted= heading= rest=
  each_new 0 toml_pair
  while next; say "$space"; [ -n "$token" ]; do
    space=
    if [ "$token" = '[' ]; then toml_header; else toml_assignment; fi
  done
  each_new 0 toml_table
}
