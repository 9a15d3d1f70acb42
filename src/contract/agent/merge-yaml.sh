# YAML's block style. Only a file's first document is changed.

# Moves to the next line with content, and sets its margin and indent, which is -1 past the document's end.
# Comments on the way are kept, unless they are indented by more than $1.
advance() {
  while read_line; do
    margin=${line%%[! ]*} indent=${#margin}
    trim "$line"
    case $line in
      --- | ---[$BLANK]* | ... | ...[$BLANK]* | %*) [ -z "$has_begun" ] || { indent=-1; return; } ;;
      *) case $trimmed in '' | \#*) ;; *) content=$trimmed has_begun=1; return ;; esac ;;
    esac
    [ "$indent" -gt "${1:-$indent}" ] || say "$line$NL"
  done
  indent=-1
}

is_item() { case $content in - | -[$BLANK]*) ;; *) false ;; esac; }

skip_value() {
  while [ "$indent" -gt "$1" ] || { [ "$indent" = "$1" ] && is_item; }; do advance "$1"; done
}

yaml_member() {
  say "$2$written:"
  yaml_text "$1" "$2"
}

yaml_text() {
  load "$1"
  eval "inner=\$branches_$1"
  if [ -z "$inner" ]; then say " ${text:-"{}"}$NL"; else say "$NL"; each_new "$1" yaml_member "$2  "; fi
}

# Splits the line into its key, the key's name, an anchor or a tag, and the value.
yaml_split() {
  case $content in
    \"*) head=${content#?} head=\"${head%%\"*}\" ;;
    \'*) head=${content#?} head=\'${head%%\'*}\' ;;
    *) head="$content " head=${head%%:[$BLANK]*} ;;
  esac
  value=${content#"$head"} anchor=
  trim "$head"
  unquote "$trimmed"
  trim "${value#*:}"
  case $trimmed in '&'*) anchor=" ${trimmed%%[$BLANK]*}"; trim "${trimmed#"${anchor# }"}" ;; esac
  case $trimmed in \#*) value= ;; *) value=$trimmed ;; esac
}

# Merges the branch $1 into the value of this line, whose margin is $2.
yaml_value() {
  place "$1"
  say "$2$head:$anchor"
  case ${text:+text}:$value in
    *:[[{]*)
      rest=" $value$NL"
      next
      flow_value "$1"
      say "$rest"
      advance
      ;;
    :)
      say "$NL"
      advance
      if [ "$indent" -gt ${#2} ] && ! is_item; then yaml_mapping "$1" "$margin"; return; fi
      skip_value ${#2}
      each_new "$1" yaml_member "$2  "
      ;;
    :\**)
      say "$NL$2  <<: $value$NL"
      each_new "$1" yaml_member "$2  "
      advance
      ;;
    *)
      yaml_text "$1" "$2"
      advance ${#2}
      skip_value ${#2}
      ;;
  esac
}

yaml_mapping() {
  while [ "$indent" -ge ${#2} ]; do
    if [ "$indent" = ${#2} ] && ! is_item && yaml_split && seek "$1" "$name"; then
      yaml_value "$found" "$2"
    else
      say "$line$NL"
      advance
    fi
  done
  each_new "$1" yaml_member "$2"
}

merge_yaml() {
  has_begun= content= margin=
  advance
  case $content in
    '') margin= ;;
    '{'*) rest=$line$NL; merge_json; return ;;
    - | -[$BLANK]* | '['*) malformed ;;
  esac
  yaml_mapping 0 "$margin"
  [ -z "$line" ] || say "$line$NL"
  while read_line; do say "$line$NL"; done
}
