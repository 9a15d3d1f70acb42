#!/bin/sh
setting() { sed -n "s/^$1 *= *//p" /opt/site.ini; }

visits=$(printf 'AUTH "%s"\r\nINCR visits\r\nQUIT\r\n' "$(setting password)" |
  nc "$(setting host)" "$(setting port)" | sed -n 's/^:\([0-9]*\).*/\1/p')

printf 'Content-Type: text/plain\r\n\r\n'
printf '%s\n' "$(setting title)" "$(setting greeting), visitor ${visits:-unknown}, from replica $(setting replica)."
