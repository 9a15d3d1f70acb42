# A guestbook in three tiers:
#   DB_PASSWORD=something rune cast examples/compose
#   curl -d hello localhost:8090/entries
name: guestbook

x-client: &client
  build:
    context: api
    args: { VERSION: "${VERSION:-1}" }
  environment: { PGHOST: guest_db, PGUSER: postgres }
  secrets: [db_password]

services:
  web:
    image: nginx:1.27-alpine
    ports: ["8090:80"]
    volumes: [./web/nginx.conf:/etc/nginx/nginx.conf:ro]
    networks: [front]
    restart: unless-stopped
    depends_on:
      api: { condition: service_healthy }

  api:
    <<: *client
    init: true
    networks: [front, back]
    restart: unless-stopped
    healthcheck:
      test: wget -q -O /dev/null http://api:8000/cgi-bin/entries
      interval: 5s
      timeout: 10s
    depends_on:
      migrate: { condition: service_completed_successfully }

  migrate:
    <<: *client
    command: [sql, -c, "create table if not exists entries (id serial primary key, text text not null)"]
    networks: [back]
    depends_on:
      guest_db: { condition: service_healthy }

  guest_db:
    image: postgres:17-alpine
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/db_password
    secrets: [db_password]
    volumes: [data:/var/lib/postgresql/data]
    networks: [back]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 5s
      start_period: 2m

networks:
  front:
  back: { internal: true }

volumes:
  data:

secrets:
  db_password: { environment: DB_PASSWORD }
