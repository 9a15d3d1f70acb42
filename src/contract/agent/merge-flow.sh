# Mappings in braces: all of JSON, YAML's flow style and TOML's inline tables.

PUNCTUATION='][{},=:'
rest=
if [ "$format" = toml ]; then equals='=' separator=' = '; else equals=: separator=': '; fi

refill() { read_line && rest=$line$NL; }

read_string() {
  token=$1 rest=${rest#"$1"}
  while :; do
    case $rest in *"$1"*) ;; *) token=$token$rest; refill || malformed; continue ;; esac
    piece=${rest%%"$1"*}
    token=$token$piece$1 rest=${rest#"$piece$1"}
    case $1 in \"*) ends_escaped "$piece" || return 0 ;; *) return 0 ;; esac
  done
}

# Sets token, which is empty at the end, and space to the blanks and comments before it.
next() {
  space= token=
  while :; do
    case $rest in
      '') refill || return 0; continue ;;
      \#*) piece=$rest ;;
      [$BLANK]*) piece=${rest%%[!$BLANK]*} ;;
      *) break ;;
    esac
    space=$space$piece rest=${rest#"$piece"}
  done
  case $format:$rest in
    toml:\"\"\"*) read_string '"""'; return ;;
    toml:\'\'\'*) read_string "'''"; return ;;
  esac
  case $rest in
    \"*) read_string '"' ;;
    \'*) read_string "'" ;;
    [$PUNCTUATION]*) token=${rest%"${rest#?}"} rest=${rest#?} ;;
    *) token=${rest%%[$PUNCTUATION$BLANK]*} rest=${rest#"$token"} ;;
  esac
}

# Gives the token to the command $1, and if it is an opening bracket, all up to the closing one.
pass() {
  depth=0
  while :; do
    case $token in
      '') malformed ;;
      '{' | '[') depth=$((depth + 1)) ;;
      '}' | ']') depth=$((depth - 1)) ;;
    esac
    "$1" "$space$token"
    [ $depth -gt 0 ] || return 0
    next
  done
}

flow_member() {
  say "$comma$indentation$written$separator"
  comma=,
  flow_text "$1"
}

flow_text() {
  local comma= indentation=' '
  load "$1"
  if [ -n "$text" ]; then say "$text"; else say '{'; each_new "$1" flow_member; say ' }'; fi
}

# Puts the branch $1 in the place of the token, with all that it opens.
flow_value() {
  place "$1"
  load "$1"
  if [ -z "$text" ] && [ "$token" = '{' ]; then flow_mapping "$1"; return; fi
  say "$space"
  flow_text "$1"
  pass :
}

flow_mapping() {
  local comma= indentation=' ' keep
  say "$space$token"
  next
  while [ "$token" != '}' ]; do
    case $space in *"$NL"*) indentation=$NL${space##*"$NL"} ;; esac
    name=
    while [ "$token" != "$equals" ]; do
      case $token in '' | , | '}') malformed ;; esac
      name=${name:+$name$space}$token
      say "$space$token"
      next
    done
    say "$space$token"
    unquote "$name"
    next
    keep=say
    case $token in , | '}') rest=$token$rest token=null keep=: ;; esac
    if seek "$1" "$name"; then flow_value "$found"; keep=:; else pass $keep; fi
    next
    while [ "$token" != , ] && [ "$token" != '}' ]; do pass $keep; next; done
    comma=,
    if [ "$token" = , ]; then say "$space,"; comma=; next; fi
  done
  each_new "$1" flow_member
  say "$space}"
}

merge_json() {
  next
  [ -n "$token" ] || token='{' rest="}$NL"
  [ "$token" = '{' ] || malformed
  flow_mapping 0
  next
  [ -z "$token" ] || malformed
  say "$space"
}
