import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest"
import { resolveOptions } from "../../../src/client/config.ts"
import { Client, connect } from "../../../src/client/index.ts"
import { createCa, issue } from "../../../src/cluster/identity/certificates.ts"
import { generateKey, publicKeyOf } from "../../../src/cluster/identity/keys.ts"
import { encodeCredential } from "../../../src/contract/credential.ts"
import { caFingerprintOf } from "../../../src/contract/pin.ts"
import { removeDir, scratchDir } from "../../support/rune.ts"
import { fakeServer, rejectionOf } from "./fake-server.ts"

let home: string

beforeEach(() => {
  home = scratchDir()
  vi.stubEnv("HOME", home)
  for (const name of ["XDG_STATE_HOME", "RUNE_CLI_CONFIG", "RUNE_TOKEN"]) vi.stubEnv(name, undefined)
})

afterEach(() => {
  vi.unstubAllEnvs()
  removeDir(home)
})

function write(name, text) {
  const path = join(home, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text)
  return path
}

const configWith = (token) => `current-context: a\ncontexts:\n  a: {server: "http://127.0.0.1:1", token: ${token}}\n`

describe("finding a cluster", () => {
  it("prefers a named config to the user's, and that to the one of rune dev", async () => {
    const token = async (options = {}) => (await resolveOptions(options)).token
    await expect(token()).rejects.toThrow("No cluster is configured")
    write(".local/state/runelog/dev/admin.yaml", configWith("dev"))
    expect(await token()).toBe("dev")
    write(".rune/config.yaml", configWith("user"))
    expect(await token()).toBe("user")
    vi.stubEnv("RUNE_CLI_CONFIG", write("named.yaml", configWith("named")))
    expect(await token()).toBe("named")
    expect(await token({ config: write("flag.yaml", configWith("0123")) })).toBe("0123")
  })

  it("reads every field of a context, and lets the token and the server be overridden", async () => {
    const other = "  b: {server: one, servers: [two], token: t, ca: PEM, defaultNamespace: prod}"
    const options = { config: write("c.yaml", configWith("a") + other), context: "b" }
    const expected = { servers: ["one", "two"], token: "t", ca: "PEM", namespace: "prod" }
    expect(await resolveOptions(options)).toEqual(expected)
    vi.stubEnv("RUNE_TOKEN", "mine\n")
    expect(await resolveOptions({ ...options, servers: ["x"] })).toEqual({ ...expected, servers: ["x"], token: "mine" })
  })

  it("needs no config with a token and a server", async () => {
    vi.stubEnv("RUNE_TOKEN", "mine")
    expect(await resolveOptions({ servers: ["x"] })).toEqual({ servers: ["x"], token: "mine" })
  })

  it.each([
    ["contexts: {a: {token: [hush}", "is not valid YAML, at line 1"],
    ["current-context: b\ncontexts: {a: {token: hush}}", 'has no context "b" (it has: a)'],
    ["hush", "has no current-context"],
  ])("explains the config %j without quoting it", async (text, message) => {
    const error = await rejectionOf(connect({ config: write("c.yaml", text) }))
    expect(error.message).toContain(message)
    expect(error.message).not.toContain("hush")
  })

  it("refuses a join token", async () => {
    vi.stubEnv("RUNE_TOKEN", encodeCredential("join", { servers: [], caFingerprint: "", secret: "s" }))
    await expect(connect()).rejects.toThrow("This is a join token, but an API credential is needed")
  })
})

describe("TLS", () => {
  async function secureServer() {
    const [ca, key] = [await createCa("Test"), generateKey()]
    const leaf = await issue(ca, { id: "a", publicKey: publicKeyOf(key), hosts: ["127.0.0.1"] }, {})
    return { ca: ca.certificate, ...(await fakeServer(() => ({ leader: "a" }), { key, cert: leaf + ca.certificate })) }
  }

  it("trusts a CA from the config, or one that a credential pins", async () => {
    const { ca, url, calls } = await secureServer()
    await new Client({ servers: [url], token: "plain", ca }).clusterStatus()
    write(".rune/config.yaml", configWith("elsewhere"))
    const credential = { servers: [url], caFingerprint: caFingerprintOf(ca), secret: "packed" }
    vi.stubEnv("RUNE_TOKEN", encodeCredential("api", credential))
    await (await connect()).clusterStatus()
    expect(calls.map(({ headers }) => headers.authorization)).toEqual(["Bearer plain", "Bearer packed"])
  })

  it("sends nothing to a server of another cluster", async () => {
    const { url, calls } = await secureServer()
    const { certificate } = await createCa("Other")
    for (const trust of [{}, { ca: certificate }, { caFingerprint: caFingerprintOf(certificate) }]) {
      const client = new Client({ servers: [url], token: "secret", firstContactMs: 0, ...trust })
      await expect(client.clusterStatus()).rejects.toThrow(/certificate|another fingerprint/)
    }
    expect(calls).toEqual([])
  })
})
