# INI and Java properties. A branch's text is its whole line.

add_line() {
  [ -n "$text" ] || return 0
  say "$text$NL"
  place "$1"
}

add_section() {
  say "$NL$written$NL"
  each_new "$1" add_line
}

merge_ini() {
  section=0
  each_new 0 add_line
  while read_line; do
    trim "$line"
    case $trimmed in
      '' | [\#\;]*) ;;
      '['*)
        say "$line$NL"
        trimmed=${trimmed#?}
        trim "${trimmed%%]*}"
        ! seek 0 "[$trimmed]" || place "$found"
        section=$found
        each_new "$section" add_line
        continue
        ;;
      *)
        trim "${trimmed%%[=:]*}"
        ! seek "$section" "$trimmed" || { place "$found"; line=$text; }
        ;;
    esac
    say "$line$NL"
  done
  each_new 0 add_section
}

merge_properties() {
  while read_line; do
    trim "$line"
    case $trimmed in '' | [\#!]*) say "$line$NL"; continue ;; esac
    name=${trimmed%%[=:$BLANK]*}
    while ends_escaped "$name" && [ "$name" != "$trimmed" ]; do
      after=${trimmed#"$name"?}
      name=${trimmed%"$after"}${after%%[=:$BLANK]*}
    done
    whole=$line
    while ends_escaped "${line%"$CR"}" && read_line; do whole=$whole$NL$line; done
    ! seek 0 "$name" || { place "$found"; whole=$text; }
    say "$whole$NL"
  done
  each_new 0 add_line
}
