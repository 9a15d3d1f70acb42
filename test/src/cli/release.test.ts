import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:https"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { contentsOf, placesWith } from "../../support/planted.ts"
import { removeDir, startDev } from "../../support/rune.ts"
import { writeTree } from "../../support/tree.ts"

const PASSWORD = "correct-horse: #battery"

const SHOP = {
  "runeset.yaml": "name: shop\nversion: 1.0.0\ndefaults: {script: exec sleep 600, lean: false}",
  "casts/shop.yaml": `secret:
  name: login
  data:
    password: {{ values:db.password | default: changeme }}
service:
  name: web
  process: { command: sh, args: [-c, {{ values:script }}] }
  env:
    PASSWORD: {{ secret:login/password }}
  health:
    readiness: { type: exec, command: [{{ values:probe | default: "true" }}], intervalSeconds: 1 }
configmap:
  name: extra
  skip: {{ values:lean }}
  data: { a: b }
`,
}

let dev: Awaited<ReturnType<typeof startDev>>
beforeAll(async () => {
  dev = await startDev()
})
afterAll(() => dev?.destroy())

/** Each test has a namespace and a runeset of its own, so that their waits overlap. */
function within(namespace) {
  const path = writeTree(join(dev.home, namespace), SHOP)
  const rune = (line, ...more) => dev.rune([...line.split(" "), ...more, "-n", namespace])
  const json = async (line) => JSON.parse((await rune(`${line} -o json`)).stdout)
  return { path, rune, json, cast: (...flags) => rune(`cast ${path}`, ...flags) }
}

describe.concurrent("a release", () => {
  it("keeps its values sealed, and does not lose one unawares", async () => {
    const { cast, rune, json } = within("values")
    expect(await cast("--set", `db.password=${PASSWORD}`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/create +service values\/web\nrelease values\/shop is deployed at revision 1/),
    })
    expect(await cast()).toMatchObject({ code: 6, stderr: expect.stringContaining("omits: db.password.") })
    const reused = await cast("--reuse-values", "--set=script=exec sleep 601", "--dry-run")
    expect(reused.stdout).toMatch(
      /unchanged secret values\/login\nupdate +service values\/web\n +~ process.args: .*600.* -> .*601/,
    )
    const reset = await cast("--reset-values", "--dry-run")
    expect(reset.stdout).toContain("~ data.password: <redacted> -> <redacted>")
    expect(await json("release values shop")).toEqual({ db: { password: PASSWORD } })
    const shown = {
      log: (await rune("log list -o json")).stdout,
      status: (await rune("release status shop -o json")).stdout,
    }
    expect(shown.status).toContain('"revision": 1')
    expect(placesWith(PASSWORD, { ...shown, ...(await contentsOf(dev.node.dataDir)) })).toEqual([])
  })

  it("prunes only with consent, shows drift, rolls back without its source, and is uninstalled", async () => {
    const { path, cast, rune, json } = within("life")
    await cast()
    expect(await cast("--set=lean=true")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/prune configmap life\/extra.*--yes/),
    })
    expect((await cast("--set=lean=true", "--yes")).code).toBe(0)
    expect(await json("get configmaps")).toEqual([])
    expect((await rune("log list --type PruneRelease")).stdout).toMatch(
      /deleted configmap life\/extra and pruned .* from release life\/shop/,
    )
    removeDir(path)
    await rune("stop web")
    expect((await rune("release status shop")).stdout).toMatch(/Drift: +1 resource[\s\S]*service +life\/web +changed/)
    expect((await rune("release diff shop")).stdout).toBe("update    service life/web\n    ~ scale: 0 -> 1\n")
    expect((await rune("release diff shop --from 1")).stdout).toBe("prune     configmap life/extra\n")
    expect((await rune("release rollback shop")).code).toBe(0)
    expect((await rune("release history shop")).stdout).toMatch(/\n3 +deployed +- +1.0.0 .*Rollback to 1\n$/)
    expect((await rune("why release/shop")).stdout).toMatch(/deployed revision 3[\s\S]*user:\S+ .*made revision 3/)
    expect((await rune("release uninstall shop")).code).toBe(2)
    expect((await rune("release uninstall shop --yes")).code).toBe(0)
    const left = await Promise.all(["get services", "get secrets", "release list", "release list --all"].map(json))
    expect(left).toMatchObject([[], [], [], [{ status: "uninstalled" }]])
  })

  it("is undone when an atomic revision fails, and says why", async () => {
    const { cast, json } = within("atomic")
    await cast()
    const { code, stderr } = await cast("--atomic", "--set=script=echo broken; exit 3", "--set=probe=false")
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/Revision 2 .* failed\. .*code 3[\s\S]*rollback to revision 1 is deployed/),
    ])
    expect(await json("get service web")).toMatchObject({
      status: "Running",
      process: { args: ["-c", "exec sleep 600"] },
    })
  })

  it("is not made of loose files, and takes them over only by adoption", async () => {
    const { path, rune, json } = within("loose")
    const file = dev.write("loose.yaml", "configmap: {name: extra, data: {a: c}}")
    await rune(`cast ${file}`)
    expect(await json("release list")).toEqual([])
    expect((await rune(`cast ${file} --atomic`)).code).toBe(2)
    expect(await rune(`cast ${path}`)).toMatchObject({ code: 5, stderr: expect.stringContaining("--adopt") })
    const adoption = `cast ${file} --release mine --adopt`
    expect(await rune(adoption)).toMatchObject({ code: 2, stderr: expect.stringContaining("add --yes") })
    expect((await rune(adoption, "--yes")).stdout).toMatch(/adopt +configmap loose\/extra/)
  })

  it("is forced and tagged, as loose files are, and rolls back to its tag", async () => {
    const { rune, json } = within("tagged")
    const file = dev.write("tagged.yaml", "service: {name: web, process: {command: sleep, args: [600]}}")
    await rune(`cast ${file} --release mine --tag stable`)
    const [before] = await json("get instances")
    expect((await rune(`cast ${file} --force --tag again`)).stdout).toContain("web updated")
    expect((await json("get instances")).some(({ id }) => id !== before.id)).toBe(true)
    expect((await dev.rune(["log", "list", "--limit", "1000"])).stdout).toContain("tagged the cast again")
    await rune("release rollback mine stable")
    expect(await json("release history mine")).toMatchObject([{ tag: "stable" }, { restores: 1 }])
  })
})

it("a packed runeset is fetched over HTTPS", async () => {
  const { path } = within("packed")
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(dev.home, name))
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" })
  const [file, checksum] = (await dev.rune(["pack", path, "--sha256"])).stdout.split(/\s+/)
  expect(file).toBe("shop-1.0.0.runeset.tgz")
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url }, response) =>
    url === "/latest"
      ? response.writeHead(302, { location: `/${file}` }).end()
      : response.end(readFileSync(join(dev.home, file))),
  )
  onTestFinished(() => void server.close())
  await once(server.listen(0, "127.0.0.1"), "listening")
  const location = `https://127.0.0.1:${server.address().port}/latest`
  const args = ["cast", location, "-n", "packed", "--detach", "-o", "json"]
  expect(await dev.rune(args)).toMatchObject({ code: 6, stderr: expect.stringContaining("certificate") })
  const { stdout } = await dev.rune(args, { env: { NODE_EXTRA_CA_CERTS: cert } })
  expect(JSON.parse(stdout).release.source).toEqual({ type: "remote-archive", location, digest: `sha256:${checksum}` })
})
