const D = "$"

/** Projects that are easy to misread, each with the variables of the shell that reads it. */
export const PROJECTS = {
  variables: {
    env: { SHELL_WINS: "shell", EMPTY: "" },
    files: {
      ".env": String.raw`export A=one # a comment
B = two#three
C: colon
DOUBLE="a\nb\t\"q\" \$A ${D}{A} \\ \x"
SINGLE='a\nb \'q\' $A'
LINES="one
two" # a comment
NESTED=${D}{NOPE:-${D}{A}}
SHELL_WINS=file
SEES=$SHELL_WINS
`,
      "app.env": "FROM_FILE=$A\r\nOVERRIDDEN=file\r\nEMPTY\r\nNOPE\r\nSHELL_WINS=own\r\n",
      "raw.env": 'RAW="$A" # kept\n',
      "compose.yaml": `name: my_shop
services:
  app:
    image: app:\${TAG:-1}
    env_file: [app.env, { path: raw.env, format: raw }, { path: absent.env, required: false }]
    labels: ["project=\${COMPOSE_PROJECT_NAME}", bare]
    environment:
      OVERRIDDEN: own
      B:
      C:
      DOUBLE:
      SINGLE:
      LINES:
      NESTED:
      SEES:
      UNSET:
      OPERATORS: \${A:+y}\${NOPE+n}\${EMPTY:+e}\${EMPTY+s}\${EMPTY-d}\${EMPTY:-d}
      DOLLARS: $$A $ 5 $1 \${NOPE:-$$A} $A.b $NOPE
      BRACES: \${NOPE:-{a}b}c \${A:-\${NOPE:?never asked}}
      FLOAT: 1.10
      OCTAL: 0755
      LONG: 1234567890123456789
      TRUTH: True
      WORD: yes
`,
    },
  },
  syntax: {
    files: {
      "password.txt": "s3cret\n",
      "docker-compose.yml": String.raw`version: "3.8"
x-base: &base
  image: app
  environment: &env { A: "1" }
services:
  Web_App:
    <<: *base
    environment: { <<: *env, B: "2" }
    entrypoint: sh -c "a && b"
    command: echo "a\"b\nc" 'x\y' a\ b "" $$(date +%s) a#b 2>/dev/null && ignored
    user: 1000:1000
    ports: ["80", 8000-8001:81-82/UDP, "127.0.0.1::70", 127.0.0.1:90:90, 22:22, { target: 443, published: 8443 }]
    volumes:
      - ~/x:/x:ro,z
      - /anonymous
      - data:/data/:nocopy
      - .:/code:cached
      - ../up:/up
      - { type: bind, source: plain, target: /plain, read_only: true }
      - { type: volume, source: named, target: /named }
      - theirs:/theirs
    secrets: [key, { source: key, target: other, mode: 0440 }]
    configs: [conf, { source: conf, target: /etc/conf }]
    extra_hosts: ["a=1.2.3.4", "b:::1", "host.docker.internal:host-gateway"]
    mem_limit: 1.5gb
    cpus: 0.25
    healthcheck: { test: curl -f localhost || exit 1, interval: 1m30s }
    links: ["db:database"]
  db:
    image: db
    entrypoint: []
    command: [run, "", "5"]
    deploy: { replicas: 2, resources: { limits: { cpus: "1.5", memory: 64M } } }
    healthcheck: { test: [NONE] }
volumes: { data: , named: { name: Its_Own }, theirs: { external: true } }
secrets: { key: { file: ./password.txt } }
configs: { conf: { content: text } }
`,
    },
  },
  overrides: {
    env: { COMPOSE_PROFILES: "debug" },
    files: {
      "compose.yaml": `services:
  web:
    image: web
    command: [one, two]
    environment: [A=1, B=2]
    ports: ["80:80", "81:81"]
    volumes: [./a:/a, ./b:/b]
    dns: 10.0.0.1
    cap_add: [NET_ADMIN]
    labels: { a: "1" }
    healthcheck: { test: [CMD, old], interval: 5s }
    logging: { driver: json-file, options: { max-size: 1m } }
    mac_address: 02:42:ac:11:00:02
  api: { image: api, ports: ["90:90"], environment: { A: "1" }, user: me }
  dropped: { image: dropped }
  debug: { image: debug, profiles: [debug], depends_on: [web], environment: { A: "1", GONE: "2" } }
  other: { image: other, profiles: [other] }
`,
      "compose.override.yaml": `services:
  web:
    command: three
    environment: { B: two, C: three }
    ports: ["81:81", "82:82"]
    volumes: [./c:/b:ro]
    dns: [10.0.0.2]
    cap_add: [NET_ADMIN, SYS_TIME]
    labels: [b=2]
    healthcheck: { test: new }
    logging: { driver: syslog }
    mac_address: !reset null
    depends_on: { api: { condition: service_started } }
  api:
    ports: !override ["91:91"]
    environment: !override { B: "2" }
    user: !reset null
  debug: { environment: { GONE: !reset null } }
  dropped: !reset null
`,
    },
  },
  "extends and include": {
    files: {
      "common/base.yaml": `services:
  root: { image: root, environment: { A: root, B: root }, volumes: [./here:/here], env_file: base.env }
  base: { extends: root, environment: { B: base }, ports: ["80"], command: base }
`,
      "common/base.env": "FROM_BASE=1\n",
      "part/.env": "TAG=part\nOUTER=part\n",
      "part/compose.yaml": `services:
  db: { image: "db:$TAG-$OUTER", volumes: [./init:/init, "data:/data"] }
volumes: { data: }
`,
      ".env": "OUTER=outer\n",
      "compose.yaml": `include: [part/compose.yaml]
services:
  web:
    extends: { file: common/base.yaml, service: base }
    environment: [C=web]
    volumes: [./own:/own]
    depends_on: { db: { condition: service_healthy }, migrate: { condition: service_completed_successfully } }
  worker: { extends: web, command: work, ports: !reset [] }
  migrate: { build: ., command: migrate up }
`,
    },
  },
}
