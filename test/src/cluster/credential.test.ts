import { describe, expect, it } from "vitest"
import { credentialKindOf, decodeCredential, encodeCredential } from "../../../src/contract/credential.ts"
import { apiUrl } from "../../../src/contract/join.ts"

const content = { servers: ["https://10.0.0.1:7861"], caFingerprint: "ab".repeat(32), secret: "s3cret" }
const token = encodeCredential("join", content)

describe("a credential", () => {
  it("is one shell-safe word that survives an editor", () => {
    expect(token).toMatch(/^[\w-]+$/)
    expect(decodeCredential(`\uFEFF ${token}\r\n`, "join").success).toEqual({ ...content, kind: "join" })
  })

  it("is reported as truncated wherever it is cut", () => {
    for (let length = "rune-join-".length; length < token.length; length++) {
      expect(decodeCredential(token.slice(0, length), "join").failure.message).toContain("truncated")
    }
  })

  it("names the command for the kind that is needed, and never repeats the text", () => {
    expect(decodeCredential(token, "api").failure.message).toMatch(/is a join token.*rune admin token create/)
    expect(decodeCredential("hunter2", "join").failure.message).toMatch(/^(?!.*hunter2).*rune cluster token/)
    expect(credentialKindOf("hunter2")).toBeUndefined()
  })
})

it.each([
  ["127.0.0.2", "http://127.0.0.2:1"],
  ["::1", "http://[::1]:1"],
  ["10.0.0.1", "https://10.0.0.1:1"],
  ["fd00::1", "https://[fd00::1]:1"],
  ["127.example.com", "https://127.example.com:1"],
])("the API of %s is at %s", (address, url) => expect(apiUrl(address, 1)).toBe(url))
