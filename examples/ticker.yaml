# Three processes that print the time. They need no Docker and no port.
service:
  name: ticker
  scale: 3
  process:
    command: sh
    args: [-c, "while :; do date; sleep 5; done"]
