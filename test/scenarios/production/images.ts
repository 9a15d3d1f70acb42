import { execFileSync } from "node:child_process"
import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { removeDir, scratchDir } from "../../support/rune.ts"

const CACHE = join(tmpdir(), "runelog-images")

const run = (command, ...args) => execFileSync(command, args, { encoding: "utf8" })

/** As in the official image, the first start makes the database, with the password from a file. */
const POSTGRES_ENTRYPOINT = `#!/bin/sh
set -e
[ -s "$PGDATA/PG_VERSION" ] || {
  initdb --auth scram-sha-256 --pwfile "$POSTGRES_PASSWORD_FILE" --no-locale --no-sync
  echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
}
exec postgres -c listen_addresses=0.0.0.0 "$@"
`

/** `programs` come with their libraries, `trees` as they are, and `scripts` are written. */
export function recipes() {
  const version = Math.max(...readdirSync("/usr/lib/postgresql").map(Number))
  const postgres = `/usr/lib/postgresql/${version}`
  return {
    nginx: { programs: ["/usr/sbin/nginx"], changes: ['ENTRYPOINT ["nginx"]', 'CMD ["-g", "daemon off;"]'] },
    redis: { programs: ["/usr/bin/redis-server", "/usr/bin/redis-cli"], changes: ['ENTRYPOINT ["redis-server"]'] },
    postgres: {
      programs: [
        ...["postgres", "initdb", "psql", "pg_isready"].map((name) => `${postgres}/bin/${name}`),
        ...["plpgsql", "dict_snowball"].map((name) => `${postgres}/lib/${name}.so`),
      ],
      trees: [`/usr/share/postgresql/${version}`, "/usr/share/zoneinfo/UTC"],
      scripts: { "/entrypoint": POSTGRES_ENTRYPOINT },
      changes: ['ENTRYPOINT ["/entrypoint"]', `ENV PATH=${postgres}/bin:/bin PGDATA=/var/lib/postgresql/data`],
    },
  }
}

const librariesOf = (program) => run("ldd", program).match(/\/\S+(?= \(0x)/g) ?? []

function fill(root, name, paths, scripts) {
  const accounts = {
    "/etc/passwd": `root:x:0:0::/:/bin/sh\n${name}:x:999:999::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n`,
    "/etc/group": `root:x:0:\n${name}:x:999:\nnogroup:x:65534:\n`,
  }
  run("cp", "--recursive", "--dereference", "--parents", ...paths, root)
  for (const applet of run("/bin/busybox", "--list").match(/^(?!busybox$).+/gm))
    symlinkSync("busybox", join(root, "bin", applet))
  for (const [path, text] of Object.entries({ ...accounts, ...scripts })) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), text, { mode: 0o755 })
  }
  run("install", "-d", "-m", "1777", join(root, "tmp"))
  run("chmod", "755", root)
}

/** A root filesystem of this machine's own build of the program. It is made again only when its files change. */
export function tarballOf(name, { programs, trees = [], scripts = {} }) {
  const paths = [...new Set(["/bin/busybox", ...programs, ...programs.flatMap(librariesOf), ...trees])]
  const ingredients = JSON.stringify([String(fill), scripts, paths.map((path) => [path, statSync(path).mtimeMs])])
  const tarball = join(CACHE, `${name}-${createHash("sha256").update(ingredients).digest("hex").slice(0, 16)}.tar`)
  if (existsSync(tarball)) return tarball
  const root = scratchDir()
  try {
    fill(root, name, paths, scripts)
    mkdirSync(CACHE, { recursive: true })
    run("tar", "-C", root, "-cf", `${tarball}.${process.pid}`, ".")
    renameSync(`${tarball}.${process.pid}`, tarball)
  } finally {
    removeDir(root)
  }
  return tarball
}
