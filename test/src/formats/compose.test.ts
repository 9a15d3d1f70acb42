import { symlinkSync, truncateSync } from "node:fs"
import { basename, join } from "node:path"
import { describe, expect, it, onTestFinished } from "vitest"
import { parseCastFile } from "../../../src/formats/cast-file.ts"
import { compile } from "../../../src/formats/compile.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"

const REMOTE = { mode: "apply", site: async () => ({ isHere: false, hasOneEngine: false }) }

function project(yaml, files = {}) {
  const home = scratchDir()
  onTestFinished(() => removeDir(home))
  return writeTree(join(home, "My_Shop"), { "compose.yaml": yaml, ...files })
}

async function read(directory, inputs) {
  const { resources, faults, warnings = [], release } = await compile([directory], inputs)
  const brief = ({ file, line, column, message }) => `${basename(file)}:${line}:${column} ${message}`
  const specs = Object.fromEntries(resources.map(({ kind, spec }) => [`${kind} ${spec.name}`, spec]))
  return { specs, resources, release, faults: faults.map(brief), warnings: warnings.map(brief) }
}

describe("a Compose project", () => {
  it("gets Compose's defaults, and names that resources may have", async () => {
    const { specs, release, faults } = await read(
      project(
        'services:\n  My_DB: { image: db, ports: ["5432:5432"], volumes: ["db_data:/data"] }\nvolumes: { db_data: }',
      ),
    )
    expect(faults).toEqual([])
    expect(release).toMatchObject({ name: "my-shop", source: { type: "compose" } })
    expect(specs["service my-db"]).toMatchObject({
      restartPolicy: "Never",
      updateStrategy: "recreate",
      imagePull: "missing",
      dnsAliases: ["my_db"],
      ports: [{ port: 5432, hostPort: 5432, hostIP: "0.0.0.0" }],
      volumes: [{ mountPath: "/data", claim: { name: "my-shop-db-data" } }],
    })
    expect(specs["service my-db"].health).toBeUndefined()
    expect(specs["service my-db"].networks).toBeUndefined()
    expect(specs["volume my-shop-db-data"]).toMatchObject({ storageClassName: "docker" })
  })

  it("lists every fault at its place, in whichever file that is", async () => {
    const { faults } = await read(
      project(
        `services:
  web:
    imgae: web
    ports: ["80:eighty"]
    environment: { A: "\${NOPE:?set it}" }
    depends_on: [nobody]
  db:
    image: db
    stop_signal: SIGPWR
    volumes: ["absent:/data"]
  idle: { image: idle, profiles: [idle], mac_address: "1" }
`,
        {
          "compose.override.yaml": "services:\n  db:\n    mac_address: 02:42:ac:11:00:02\n",
          ".env": "A=1\nnot a line\n",
        },
      ),
    )
    expect(faults).toEqual([
      expect.stringMatching(/^\.env:2:1 this line must be NAME=value/),
      "compose.override.yaml:3:5 services.db.mac_address is not supported",
      "compose.yaml:2:3 services.web needs an image or a build",
      'compose.yaml:3:5 services.web.imgae is not a known key; did you mean "image"?',
      expect.stringMatching(/^compose.yaml:4:13 services.web.ports\[0\] must be/),
      "compose.yaml:5:20 services.web.environment.A needs a value for the variable NOPE: set it",
      expect.stringMatching(/^compose.yaml:6:18 .* names "nobody", which is not a service/),
      expect.stringMatching(/^compose.yaml:9:5 services.db.stop_signal cannot be honoured/),
      expect.stringMatching(/^compose.yaml:10:15 .* names the volume "absent"/),
    ])
  })

  it.each([
    ["a: { extends: b }\n  b: { extends: a }", /extends forms a cycle/],
    ["a: { image: a, depends_on: [b] }\n  b: { image: b, depends_on: [a] }", /form a cycle/],
    ["a_b: { image: a }\n  a-b: { image: b }", /would be the service "a-b"/],
    ["a: { image: a, network_mode: 'service:b' }", /network_mode is supported only/],
    ["a: { image: a, env_file: absent.env }", /absent.env, which cannot be read/],
    [`a: { image: 'a:\${' }`, /has a \$\{ that is no/],
    ["a: { image: a, ports: ['1-65535:1-65535'] }", /limit of 1,000 ports/],
  ])("refuses %s", async (services, complaint) => {
    expect((await read(project(`services:\n  ${services}`))).faults).toContainEqual(expect.stringMatching(complaint))
  })

  it("makes a job of what must complete, and can be printed as a cast file", async () => {
    const { specs, resources } = await read(
      project(`services:
  db: { image: db, networks: [back] }
  seed: { image: app, restart: "on-failure:3", networks: [back], depends_on: { db: { condition: service_healthy } } }
  app: { image: app, depends_on: { seed: { condition: service_completed_successfully } }, configs: [c] }
networks: { back: { internal: true } }
configs: { c: { content: "$$HOME" } }`),
    )
    expect(specs["job seed"]).toMatchObject({
      retryPolicy: { count: 3 },
      dependencies: [{ service: "db", readyWhen: "healthy" }],
    })
    expect(specs["service app"]).toMatchObject({
      dependencies: [{ job: "seed" }],
      networks: [{ name: "my-shop-default" }],
    })
    expect(specs["service db"]).toMatchObject({
      health: { readiness: { type: "image" } },
      networks: [{ internal: true }],
    })
    const text = resources.map(({ kind, spec }) => JSON.stringify({ [kind]: spec })).join("\n---\n")
    expect(parseCastFile({ file: "imported", text }).resources.map(({ spec }) => spec)).toEqual(Object.values(specs))
  })

  it("keeps passwords out of templates, and takes the variables that it used for its values", async () => {
    const directory = project(
      "services:\n  a:\n    image: a\n    environment: [DB_PASSWORD, URL=pg://me:pw@db, SHOP_PACE=$SHOP_PACE, KEY_FILE=/k]",
      { ".env": "DB_PASSWORD=hunter2\nSHOP_PACE=fast\nUNUSED=1" },
    )
    const { specs, release } = await read(directory, { mode: "apply" })
    expect(specs["service a"].env).toEqual({
      DB_PASSWORD: "{{ secret:my-shop-a-env/DB_PASSWORD }}",
      URL: "{{ secret:my-shop-a-env/URL }}",
      SHOP_PACE: "fast",
      KEY_FILE: "/k",
    })
    expect(specs["secret my-shop-a-env"].dataBase64.DB_PASSWORD).toBe(btoa("hunter2"))
    expect(release.values).toEqual({ DB_PASSWORD: "hunter2", SHOP_PACE: "fast" })
  })

  it("misses a secret's file only when it is cast", async () => {
    const directory = project("services: { a: { image: a, secrets: [s] } }\nsecrets: { s: { file: absent } }")
    const missed = [expect.stringMatching(/secrets.s.file names .*absent, which cannot be read/)]
    expect(await read(directory)).toMatchObject({ faults: [], warnings: missed })
    expect((await read(directory, { mode: "apply" })).faults).toEqual(missed)
  })

  it("sends a remote cluster its relative sources, the same each time and within limits", async () => {
    const directory = project(
      "services:\n  a:\n    image: a\n    volumes: [./site:/site:ro, ./data:/data, /etc/ssl:/ssl]",
      { "site/index.html": "hi" },
    )
    const [first, second] = [await read(directory, REMOTE), await read(directory, REMOTE)]
    expect(first.specs["service a"].volumes).toMatchObject([
      { archive: expect.any(String), readOnly: true },
      { claim: { name: "my-shop-data" } },
      { hostPath: "/etc/ssl" },
    ])
    expect(first.release.archives).toHaveLength(1)
    expect(second.specs).toEqual(first.specs)
    truncateSync(join(directory, "site/index.html"), 65 * 2 ** 20)
    expect((await read(directory, REMOTE)).faults).toEqual([expect.stringContaining("limited to 64 MiB")])
    symlinkSync("../compose.yaml", join(directory, "site/away"))
    expect((await read(directory, REMOTE)).faults).toEqual([expect.stringMatching(/away leads out of it/)])
  })
})
