// biome-ignore-all lint/suspicious/noTemplateCurlyInString: app specs have variables
import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { parse as parseToml } from "smol-toml"
import { afterAll, describe, expect, it } from "vitest"
import { parse as parseYaml } from "yaml"
import { firstEditionOf } from "../../../domain/app/catalogue.ts"
import { scriptOf } from "../../../domain/app/compile.ts"
import { filesOf } from "../../../domain/app/files.ts"
import { agentScripts } from "../../../src/contract/agent.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"

const NASTY = `a  b'c"d\\e $(echo ran) \`echo ran\` $HOME * ; \${app.name} é`

const scripts = await agentScripts()
const scratch = scratchDir()
afterAll(() => removeDir(scratch))

function writeAll(folder, files) {
  mkdirSync(folder, { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
}

const filesFor = (name, configs, answers) => {
  const spec = { name, image: "x", configs, service_ports: [{ name: "main-port", port: 81 }] }
  const bindings = name === "web" ? [{ spec: "my-db", app: "db" }] : []
  return filesOf({ namespace: "shop", name, edition: firstEditionOf(spec), answers, bindings, replicas: 3 })
}

let homes = 0

/** The folder that a container has, and a shell that finds no program. */
function container([shell, ...flags], type = "string", text = NASTY) {
  const home = join(scratch, `${++homes}`)
  const agent = join(home, ".innerstack")
  writeAll(join(agent, "lib"), scripts)
  writeAll(agent, { inagent: scripts["inagent.sh"], replica: "APP_REP_ID=2 APP_HOST_ID=h app_own_address=10.0.0.9" })
  writeAll(join(agent, "self"), filesFor("web", [{ name: "my-field", type }], { "my-field": text }))
  writeAll(join(agent, "deps/my-db"), filesFor("db", [{ name: "password" }], { password: NASTY }))
  const run = (...args) =>
    spawnSync(shell, [...flags, ...args], { env: { PATH: "/nowhere" }, cwd: home, encoding: "utf8" })
  const inagent = (...args) => run(join(agent, "inagent"), ...args)
  return {
    home,
    inagent,
    task: (script) => run("-ec", scriptOf({ name: "t", script, on_startup: true }, agent)),
    ready: () => run(join(agent, "lib/ready.sh"), "0", "t"),
    merge(name, base) {
      if (base !== undefined) writeAll(home, { [name]: base })
      const { stderr, status } = inagent("config-merge", "--config", name, "--with-config-field", "my-field")
      return { stderr, status, text: readFileSync(join(home, name), "utf8") }
    },
  }
}

const SHELLS = [["/bin/dash"], ["/bin/bash", "--posix", "--norc"], ["/bin/busybox", "sh"]].filter(([path]) =>
  existsSync(path),
)

describe.each(SHELLS.map((shell) => [shell[0], shell]))("under %s", (_, shell) => {
  const V = "${self.cfg.my_field}"
  const show = 'IFS= read -r line; printf "[%s]" "$line"'

  it.each([
    [`printf '[%s]' ${V}`, `[${NASTY}]`],
    [`printf '[%s]' "x ${V}" 'y ${V} $z'`, `[x ${NASTY}][y ${NASTY} $z]`],
    [`# it's a comment\nprintf '[%s]' "$(printf %s '${V}')" "\`printf %s ${V}\`"`, `[${NASTY}][${NASTY}]`],
    [`printf '[%s]' "$(case a in a) printf %s ${V};; esac)" \${unset:-${V}} $${V}`, `[${NASTY}][${NASTY}][$${NASTY}]`],
    [`{ ${show}; } <<END\nit's "${V}"\nEND\nprintf '[%s]' ${V}`, `[it's "${NASTY}"][${NASTY}]`],
    [`{ ${show}; } <<-'E F'\n\t$a \`b\` \\ ${V}\n\tE F\nprintf '[%s]' ${V}`, `[$a \`b\` \\ ${NASTY}][${NASTY}]`],
    ["echo $(( (${self.net.main_port.internal_port} << 1) + ${app.replica.rep_id} ))", "164\n"],
    [
      "echo ${self.net.main-port.internal_addr} ${deps.my-db.net.main_port.internal_addr}",
      "10.0.0.9:81 db.shop.rune:81\n",
    ],
    ["a=1; echo ${a} ${app.name} ${app.deploy.replica_cap} $APP_REP_ID '${self.no}'", "1 web 3 2 ${self.no}\n"],
  ])("a value stays data in %j", (script, stdout) =>
    expect(container(shell).task(script)).toMatchObject({ stdout, status: 0 }),
  )

  it("only a number gets into arithmetic", () => {
    const { home, task } = container(shell, "string", "a[$(echo >ran)]")
    expect(task(`echo $((${V} + 1))`).status).not.toBe(0)
    expect(existsSync(join(home, "ran"))).toBe(false)
  })

  it("an app is ready once its start-up task has ended well", () => {
    const { task, ready } = container(shell)
    expect(ready().status).toBe(1)
    expect(task("(exit 3)\necho on").stdout).toBe("")
    expect(ready()).toMatchObject({ status: 1, stdout: "The task t failed with status 3.\n" })
    task("trap : EXIT; exit 0")
    expect(ready().status).toBe(0)
  })

  it("renders a file once over, and exports every variable", () => {
    const { home, inagent } = container(shell)
    writeAll(home, { in: `  a\\n \${HOME} \${x:-${V}}\n\n\${deps.my-db.cfg.password} \${` })
    expect(inagent("config-render", "--in", "in", "--out=out").status).toBe(0)
    expect(readFileSync(join(home, "out"), "utf8")).toBe(`  a\\n \${HOME} \${x:-${NASTY}}\n\n${NASTY} \${`)
    const exported = JSON.parse(inagent("config-export").stdout)
    expect(exported).toMatchObject({ "deps.my-db.cfg.password": NASTY, "app.replica.rep_id": "2" })
  })

  const P = "${deps.my-db.cfg.password}"
  const PORT = "${self.net.main_port.internal_port}"
  const WANTED = {
    name: "kept, }",
    db: { host: "h", port: 81, password: NASTY, pool: { min: 1, max: 9 } },
    list: [{ a: 1 }],
    added: { deep: { "x y": true } },
  }
  const YAML = `db:\n  port: ${PORT}\n  password: ${P}\n  pool: {max: 9}\nlist:\n- a: 1\nadded: {deep: {x y: true}}`
  const TOML = `added.deep."x y" = true\n[[list]]\na = 1\n[db]\nport = ${PORT}\npassword = "${P}"\npool.max = 9`
  const JSON_TEXT = `{"db": {"port": ${PORT}, "password": "${P}", "pool": {"max": 9}}, "list": [{"a": 1}], "added": {"deep": {"x y": true}}}`
  const BASE = { name: "kept, }", db: { host: "h", port: 1, pool: { min: 1, max: 2 } }, list: [1, ['"]\\']] }
  const READERS = { json: JSON.parse, yaml: parseYaml, toml: parseToml }

  it.each([
    ["json", JSON_TEXT, JSON.stringify(BASE)],
    ["json", JSON_TEXT, JSON.stringify(BASE, null, 2).replaceAll("\n", "\r\n")],
    ["yaml", YAML, JSON.stringify(BASE)],
    [
      "yaml",
      YAML,
      `---\n# top\nname: "kept, }"\nlist:\n- 1\n- b: 2\ndb: # c\n    host: h\n    password: |\n      x\n\n      # y\n    "pool":\n      min: 1\n    port: 1`,
    ],
    ["yaml", YAML, `name: 'kept, }'\ndb: {host: h, port: 1,\n  pool: {min: 1}}\nlist: [\n  1\n]\nadded:\n`],
    [
      "toml",
      TOML,
      `name = "kept, }" # c\nlist = [\n 1, # ]\n]\n[db] # c\nhost = 'h'\npassword = """\n[x]\n"""\nport = 1979-05-27 07:32:00\npool = { min = 1 }`,
    ],
    ["toml", TOML, `name = "kept, }"\ndb.host = "h"\ndb.pool.min = 1\n[[list]]\nb = 1\n[list.c]\nd = 2\n[[list]]\n`],
    ["toml", TOML, `name = "kept, }"\n[db.pool]\nmin = 1\nmax = 2\n[db]\nhost = "h"\n`],
  ])("merges %s, and again to the same text (%#)", (format, overlay, base) => {
    const { merge } = container(shell, `text_${format}`, overlay)
    const first = merge("file", base)
    expect(first).toMatchObject({ status: 0, stderr: "" })
    expect(JSON.parse(JSON.stringify(READERS[format](first.text)))).toEqual(WANTED)
    expect(merge("file").text).toBe(first.text)
  })

  it.each([
    [
      "text_ini",
      "a",
      `top=2\n[s]\nk = ${P}\nn: 1\n[t]\nz=1`,
      "; c\nk=0\n[ s ]\n k=1\nm=1",
      `top=2\n; c\nk=0\n[ s ]\nn: 1\nk = ${NASTY}\nm=1\n\n[t]\nz=1\n`,
    ],
    [
      "text_javaprop",
      "a",
      "a\\:b=2\nlong = x\nnew 1",
      "# c\na\\:c=1\na\\:b: 1\nlong=1\\\n  new=0\n",
      "# c\na\\:c=1\na\\:b=2\nlong = x\nnew 1\n",
    ],
    ["", "new.yml", "a: {b: 1.10, c: yes}", undefined, "a:\n  b: 1.10\n  c: yes\n"],
    ["text_json", "new", '{"a": 12345678901234567890}', undefined, '{ "a": 12345678901234567890}\n'],
    ["text_json", "a", " ", "as it is", "as it is"],
  ])("merges %j into %s", (type, name, overlay, base, text) =>
    expect(container(shell, type, overlay).merge(name, base)).toEqual({ status: 0, stderr: "", text }),
  )

  it.each([
    ["text_json", "{}", '{"a": [1'],
    ["text_toml", "a = 1", 'b = "open'],
    ["text_yaml", "a: 1", "- list"],
    ["text_yaml", "- list", "a: 1"],
  ])("leaves a file alone that it cannot merge %s %j into", (type, overlay, text) =>
    expect(container(shell, type, overlay).merge("a", text)).toEqual({
      status: 1,
      text,
      stderr: expect.stringContaining("mapping"),
    }),
  )
})
