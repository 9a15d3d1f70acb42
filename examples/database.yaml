# PostgreSQL on a volume that is snapshotted every night. Cast it with DB_PASSWORD set.
secret:
  name: db
  data:
    password: ${DB_PASSWORD}

service:
  name: db
  image: postgres:17
  env:
    POSTGRES_PASSWORD: "{{ secret:db/password }}"
  ports:
    - { name: postgres, port: 5432 }
  volumes:
    - name: data
      mountPath: /var/lib/postgresql/data
      claimTemplate:
        size: 10Gi
        snapshotSchedule: { cron: "30 2 * * *", retention: 7 }
  health:
    readiness: { type: exec, command: [pg_isready, --host, 127.0.0.1] }
  stopGracePeriodSeconds: 60
