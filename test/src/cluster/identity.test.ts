import { randomBytes, X509Certificate } from "node:crypto"
import { once } from "node:events"
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import * as http from "node:http"
import * as https from "node:https"
import { json } from "node:stream/consumers"
import * as Schema from "effect/Schema"
import { describe, expect, it, onTestFinished } from "vitest"
import {
  admit,
  apiTls,
  join,
  keyFingerprint,
  keyPinOf,
  loadIdentity,
  needsRenewal,
  openAuthority,
  peerOf,
  reissue,
  renew,
  saveIdentity,
  sealAuthority,
  verifyRenewal,
} from "../../../src/cluster/identity/index.ts"
import { generateKey, publicKeyOf } from "../../../src/cluster/identity/keys.ts"
import { signRenewal } from "../../../src/cluster/identity/renewal.ts"
import { encodeCredential } from "../../../src/contract/credential.ts"
import { DEFAULT_PORTS, JOIN_PATH, JoinRequest, RenewRequest } from "../../../src/contract/join.ts"
import { caFingerprintOf, fetchPinnedCa } from "../../../src/contract/pin.ts"
import { DAY, failureOf, found, run, temporaryFolder } from "./support.ts"

const NOBODY = "https://127.0.71.9:1"

/** A server's join and renew routes, with the roster in memory. */
async function startServer(identity, tls = apiTls(identity)) {
  const state = { roster: [peerOf(identity)], requests: [], failures: [], validity: {} }
  const answer = async (path, body) => {
    state.requests.push(body)
    if (state.failures.length > 0) return [state.failures.shift(), { detail: "Not now" }]
    const terms = { epoch: "later", memberId: "second", ...state.validity }
    if (path === JOIN_PATH) {
      const { secret, publicKey, ...node } = Schema.decodeUnknownSync(JoinRequest)(body)
      if (secret !== "secret") return [401, { detail: "The token has expired" }]
      const peer = { ...node, keyPin: keyPinOf(publicKey) }
      state.roster.push(peer)
      return [200, await admit(identity, peer, publicKey, { ...terms, occasion: "join", roster: state.roster })]
    }
    const { success, failure } = verifyRenewal(Schema.decodeUnknownSync(RenewRequest)(body), state.roster, Date.now())
    if (failure) return [failure.status, { detail: failure.message }]
    return [
      200,
      await admit(identity, success, body.publicKey, { ...terms, occasion: "renewal", roster: state.roster }),
    ]
  }
  const server = (tls ? https : http).createServer({ ...tls }, async (request, response) => {
    const [status, body] = await answer(request.url, await json(request))
    response.writeHead(status).end(JSON.stringify(body))
  })
  await once(server.listen(0, "127.0.71.1"), "listening")
  onTestFinished(() => void server.close())
  const { port } = server.address()
  return Object.assign(state, { port, url: `${tls ? "https" : "http"}://127.0.71.1:${port}` })
}

const joining = (founder, servers, { secret = "secret", ...overrides } = {}) => ({
  dataDir: temporaryFolder(),
  token: encodeCredential("join", { servers, caFingerprint: caFingerprintOf(founder.ca), secret }),
  role: "agent",
  name: "second",
  address: "127.0.71.2",
  ports: DEFAULT_PORTS,
  patienceMs: 0,
  ...overrides,
})

describe("the identity file", () => {
  it("is private and reads back", async () => {
    const dataDir = `${temporaryFolder()}/data`
    expect(await run(loadIdentity(dataDir))).toBeUndefined()
    const identity = await found()
    await run(saveIdentity(dataDir, identity))
    expect(await run(loadIdentity(dataDir))).toEqual(identity)
    expect([dataDir, `${dataDir}/identity.json`].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600])
  })

  it.each([
    ['{"format":2}', "newer version"],
    ['{"format":1,"key":"PRIVATE"}', "damaged"],
    ["", "damaged"],
  ])("is refused untouched when it holds %j", async (content, complaint) => {
    const dataDir = temporaryFolder()
    writeFileSync(`${dataDir}/identity.json`, content)
    const { message } = await failureOf(loadIdentity(dataDir))
    expect(message).toContain(complaint)
    expect(message).not.toContain("PRIVATE")
    expect(readFileSync(`${dataDir}/identity.json`, "utf8")).toBe(content)
  })
})

describe("a server's certificate", () => {
  it("is due after a third of its life, and when dated in the future", async () => {
    const now = Date.now()
    const identity = await found({ now })
    const due = [-2, -0.5, 0, 29, 31, 400].map((days) => needsRenewal(identity, now + days * DAY))
    expect(due).toEqual([true, false, false, false, true, true])
  })

  it("is reissued locally for another address and names, with the same key", async () => {
    const before = await found({ now: Date.now() - 200 * DAY })
    const after = await run(reissue(before, { address: "fd00::7", apiNames: ["rune.example", "192.0.2.1"] }))
    const certificate = new X509Certificate(after.certificate)
    expect(certificate.checkIP("fd00::7") && certificate.checkIP("192.0.2.1")).toBeTruthy()
    expect(certificate.checkHost("rune.example")).toBeTruthy()
    expect(certificate.checkIP(before.address)).toBeUndefined()
    expect(keyPinOf(after.certificate)).toBe(peerOf(before).keyPin)
    expect(after.roster).toEqual([peerOf(after)])
    expect(needsRenewal(after, Date.now())).toBe(false)
    expect((await failureOf(reissue(before, { apiNames: ["host:80"] }))).message).toContain("--api-name")
  })
})

describe("a sealed authority", () => {
  it("opens only whole and with its key, which it names", async () => {
    const { authority, ca } = await found()
    const sealed = sealAuthority(authority, authority.clusterKey)
    const opened = openAuthority(sealed, authority.clusterKey).success
    expect(opened).toEqual(authority)
    expect((await found({ authority: opened })).ca).toBe(ca)
    const otherKey = randomBytes(32).toString("base64")
    expect(openAuthority(sealed, otherKey).failure.message).toContain(keyFingerprint(authority.clusterKey))
    for (const damaged of ["", sealed.slice(0, -4), sealed.replace(/.{8}(?=\.[^.]+$)/, "AAAAAAAA")]) {
      expect(openAuthority(damaged, authority.clusterKey).failure.message).toContain("damaged")
    }
  })
})

describe("pinning", () => {
  it("finds the CA by its fingerprint, and tells a stranger from silence", async () => {
    const founder = await found()
    const { url } = await startServer(founder)
    const fingerprint = caFingerprintOf(founder.ca)
    expect((await fetchPinnedCa(url, fingerprint)).success).toBe(founder.ca)
    expect((await fetchPinnedCa(url, "0".repeat(64))).failure.reason).toBe("Mismatch")
    expect((await fetchPinnedCa(NOBODY, fingerprint)).failure.reason).toBe("Unreachable")
  })
})

describe("joining", () => {
  it("gives an agent no secrets, past a dead server and a 503", async () => {
    const founder = await found()
    const server = await startServer(founder)
    server.failures.push(503)
    const options = joining(founder, [NOBODY, server.url], { patienceMs: 60_000 })
    const agent = await run(join(options))
    expect(agent).toMatchObject({ role: "agent", clusterId: "cluster", roster: [peerOf(founder), peerOf(agent)] })
    expect(agent.authority).toBeUndefined()
    expect(await run(loadIdentity(options.dataDir))).toEqual(agent)
    expect(readdirSync(options.dataDir)).toEqual(["identity.json"])
    expect(JSON.stringify(server.requests)).not.toContain("PRIVATE")
  })

  it("gives a server the authority, over plain HTTP on loopback too", async () => {
    const founder = await found()
    const { url } = await startServer(founder, null)
    const second = await run(join(joining(founder, [url], { role: "server" })))
    expect(second).toMatchObject({ authority: founder.authority, memberId: "second" })
    const routeCa = new X509Certificate(founder.authority.routeCa.certificate)
    expect(new X509Certificate(second.routeCertificate).verify(routeCa.publicKey)).toBe(true)
  })

  it("is the same node when repeated", async () => {
    const founder = await found()
    const server = await startServer(founder)
    server.failures.push(500)
    const options = joining(founder, [server.url])
    expect((await failureOf(join(options))).message).toContain("No server answered")
    await run(join(options))
    expect(server.requests[1]).toEqual(server.requests[0])
  })

  it("passes on a refusal at once", async () => {
    const founder = await found()
    const server = await startServer(founder)
    const { message } = await failureOf(join(joining(founder, [server.url], { secret: "old", patienceMs: 60_000 })))
    expect(message).toContain("The token has expired")
    expect(server.requests.length).toBe(1)
  })

  it("sends nothing to another cluster, a server that borrows the CA, an agent, or an expired certificate", async () => {
    const [founder, stranger] = [await found(), await found()]
    const genuine = await startServer(founder)
    const agent = await run(join(joining(founder, [genuine.url], { address: "127.0.71.1" })))
    const impostors = [
      apiTls(stranger),
      apiTls({ ...stranger, ca: founder.ca }),
      apiTls(agent),
      apiTls(await run(reissue(founder, { now: Date.now() - 200 * DAY }))),
    ]
    for (const tls of impostors) {
      const server = await startServer(founder, tls)
      expect((await failureOf(join(joining(founder, [server.url])))).message).toContain(server.url)
      expect(server.requests).toEqual([])
    }
  })

  it("accepts no id, address or key that is not plainly one", async () => {
    const { id, name, role, address, ports, key } = await found()
    const request = { secret: "secret", id, name, role, address, ports, publicKey: publicKeyOf(key) }
    expect(Schema.is(JoinRequest)(request)).toBe(true)
    const flaws = [{ id: "*" }, { id: `${id}.>` }, { address: "host" }, { address: "fe80::1%a" }, { publicKey: key }]
    for (const flaw of flaws) expect(Schema.is(JoinRequest)({ ...request, ...flaw })).toBe(false)
  })
})

describe("renewal", () => {
  async function member(role, validity = {}) {
    const founder = await found()
    const server = await startServer(founder)
    server.validity = validity
    const { token, ...options } = joining(founder, [server.url], { role })
    const joined = await run(join({ ...options, token }))
    server.validity = {}
    const identity = { ...joined, roster: [] }
    return { founder, server, identity, options: { ...options, hints: [server.url] } }
  }

  it("replaces an expired certificate and keeps the key", async () => {
    const { server, identity, options } = await member("agent", { now: Date.now() - 200 * DAY })
    expect(Date.parse(new X509Certificate(identity.certificate).validTo)).toBeLessThan(Date.now())
    const renewed = await run(renew(identity, { ...options, address: "127.0.71.3" }))
    expect(needsRenewal(renewed, Date.now())).toBe(false)
    expect(renewed).toMatchObject({ key: identity.key, address: "127.0.71.3", roster: server.roster })
    expect(await run(loadIdentity(options.dataDir))).toEqual(renewed)
  })

  it("finds servers in the roster", async () => {
    const { founder, server, identity, options } = await member("agent")
    const plain = await startServer(founder, null)
    plain.roster = server.roster
    const roster = [{ ...peerOf(founder), ports: { ...DEFAULT_PORTS, api: plain.port } }]
    await run(renew({ ...identity, roster }, { ...options, hints: [] }))
    expect(plain.requests.length).toBe(1)
  })

  it("hands a server no secrets, and it keeps its own", async () => {
    const { founder, identity, options } = await member("server")
    const terms = { occasion: "renewal", epoch: "epoch", roster: [] }
    expect((await admit(founder, peerOf(identity), publicKeyOf(identity.key), terms)).authority).toBeUndefined()
    expect((await run(renew(identity, { ...options, rejoin: true }))).authority).toEqual(founder.authority)
  })

  it("tells a removed node from one that nobody answers", async () => {
    const { server, identity, options } = await member("agent")
    expect((await failureOf(renew(identity, { ...options, hints: [NOBODY] }))).reason).toBe("Unanswered")
    server.roster.pop()
    expect((await failureOf(renew(identity, options))).reason).toBe("NotMember")
  })

  it("refuses another key, an altered request and a stale one, and calls only the first no member", async () => {
    const { id, key, address, ports, roster } = await found()
    const claim = { id, address, ports, time: DAY }
    const request = signRenewal(key, claim)
    const statusOf = (request, now = DAY) => verifyRenewal(request, roster, now).failure?.status
    expect(statusOf(request)).toBeUndefined()
    expect(statusOf(signRenewal(generateKey(), claim))).toBe(403)
    const alterations = [{ address: "10.0.0.1" }, { rejoin: true }, { ports: { ...ports, nats: 1 } }, { signature: "" }]
    for (const alteration of alterations) expect(statusOf({ ...request, ...alteration })).toBe(400)
    expect([statusOf(request, 0), statusOf(request, 2 * DAY)]).toEqual([400, 400])
  })
})
