import { afterAll, afterEach, beforeAll, expect, it } from "vitest"
import { Client } from "../../src/client/index.ts"
import { KIND_FACTS } from "../../src/client/kinds.ts"
import { launchBrowser, openPage } from "../support/browser.ts"
import { TestCluster } from "../support/cluster.ts"
import { describeWith } from "../support/needs.ts"
import { until } from "../support/until.ts"

const HOSTILE = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`

const talker = (name, script, more = {}) => ({
  name,
  process: { command: "sh", args: ["-c", `${script}; exec sleep 600`] },
  drainSeconds: 0,
  ...more,
})

describeWith(["nats-server", "chromium"], "the dashboard", () => {
  const cluster = new TestCluster()
  let [browser, client, link, page, faults, visit] = []

  const card = (name) => page.getByRole("region", { name, exact: true })
  const button = (name, within = page) => within.getByRole("button", { name, exact: true })
  const stat = (label, text) => page.locator(".stat", { hasText: label }).getByText(text, { exact: true }).waitFor()
  const dialog = () => page.getByRole("dialog")

  beforeAll(async () => {
    await cluster.add("server", "s1", { address: "127.0.61.1" })
    const runefile = cluster.write("s2.yaml", "ui: {path: /console}")
    await cluster.add("server", "s2", { address: "127.0.61.2", args: ["--config", runefile] })
    ;[browser, client] = await Promise.all([launchBrowser(), cluster.client()])
  })
  afterAll(() => Promise.all([browser?.close(), cluster.destroy()]))
  afterEach(() => expect(faults).toEqual([]))

  it("signs in on one server with a code from another, once", async () => {
    link = (await cluster.must("ui")).trim()
    expect(link).toMatch(/^http:\/\/127\.0\.61\.1:7861\/ui#code=[\w-]{24}$/)
    ;({ page, faults, visit } = await openPage(browser, link.replace("61.1", "61.2").replace("/ui", "/console")))
    await card("Raft").getByText("Leader").waitFor()
    expect(page.url()).toBe("http://127.0.61.2:7861/console#/")

    const late = await openPage(browser, link)
    await late.page.getByRole("alert").getByText("It may have been used").waitFor()
    await late.page.context().close()
  })

  it("follows a rollout from the watch, without listing again", async () => {
    await visit("services")
    await page.getByText("No services").waitFor()
    const lists = []
    page.on("request", (request) => new URL(request.url()).pathname === "/v1/services" && lists.push(request.url()))

    const gate = cluster.write("gate", "")
    const gated = (file) => ({
      health: { readiness: { type: "exec", command: ["test", "-e", file], intervalSeconds: 1 } },
    })
    await client.apply("services", talker("web", "echo one", { scale: 2, ...gated(gate) }))
    await page.getByRole("row", { name: /web.*Running.*2\/2/ }).waitFor()
    await page.keyboard.press("j")
    await page.locator(".primary:focus").waitFor()
    await page.keyboard.press("Enter")
    await stat("Up to date", "2")

    await client.apply("services", talker("web", "echo two", { scale: 2, ...gated(`${gate}-2`) }))
    await stat("Up to date", "0")
    await card("Instances")
      .getByRole("row", { name: /ready….*v2/ })
      .first()
      .waitFor()
    cluster.write("gate-2", "")
    await stat("Up to date", "2")
    await card("Instances").getByText("v1").first().waitFor({ state: "detached" })
    expect(lists).toEqual([])
    await page.locator(".stat", { hasText: /^Memory[\d.]+ [KM]iB/ }).waitFor()
  })

  it("scales, and shows the past under the slider", async () => {
    const { index: before } = await client.listIndexed("services")
    await button("Scale").click()
    await dialog().getByLabel("Instances").fill("3")
    await page.keyboard.press("Enter")
    await stat("Ready", "3")

    await page.getByRole("slider").fill(`${before}`)
    await stat("Ready", "of 2")
    expect(await button("Scale").isDisabled()).toBe(true)
    await page.keyboard.press("]")
    await page.waitForURL(new RegExp(`at=${before + 1}$`))
    await page.getByRole("slider").fill("2")
    await page.getByText("There was no service default/web at this moment").waitFor()
    await button("Back to live").click()
    await stat("Ready", "of 3")
  })

  it("says why in one click", async () => {
    await visit("services")
    await button("Why default/web?").click()
    await dialog()
      .getByText(/user:admin .*default\/web/)
      .first()
      .waitFor()
    await page.keyboard.press("Escape")
    await dialog().waitFor({ state: "detached" })
  })

  it("rolls back a service and a release, after showing what would change, and restarts", async () => {
    const idle = (tag) => ({ name: "idle", namespace: "default", image: `app:${tag}`, scale: 0 })
    const imageOf = async (name) => (await client.get("services", name)).image
    for (const tag of [1, 2]) {
      await client.apply("services", idle(tag))
      const services = [{ ...idle(tag), name: "owned" }]
      await client.submit({ type: "CastRelease", namespace: "default", name: "shop", resources: { services } })
      await until("it is deployed", async () => (await client.get("releases", "shop")).status === "deployed")
    }
    for (const name of ["idle", "owned"]) {
      await visit(`services/default/${name}`)
      await page.getByRole("heading", { name, exact: true }).waitFor()
      await button("Roll back").click()
      await dialog().locator("ins", { hasText: "image: app:1" }).waitFor()
      await button("Roll back", dialog()).click()
      await until(`${name} is rolled back`, async () => (await imageOf(name)) === "app:1")
    }
    await visit("services/default/web")
    await page.getByRole("heading", { name: "web", exact: true }).waitFor()
    await button("Restart").click()
    await button("Restart", dialog()).click()
    await until("it restarts", async () => (await client.get("services", "web")).metadata.templateGeneration > 2)
  })

  it("searches the logs, and points at a fault in a query", async () => {
    const env = { TEXT: HOSTILE }
    await client.apply("services", talker("pay", 'echo "INFO paid"; echo "ERROR declined $TEXT"', { env }))
    await until(
      "it is stored",
      async () => (await client.observe.search({ query: '{level="error"}' })).items.length > 0,
    )
    await visit("logs")
    await page.getByText("INFO paid").waitFor()
    await page.keyboard.press("/")
    await page.keyboard.type("declined\n")
    await page.getByText("1 line, newest first").waitFor()
    expect(await page.locator("tbody .primary").allTextContents()).toEqual([`ERROR declined ${HOSTILE}`])
    await page.locator("figcaption", { hasText: /^error 1$/ }).waitFor()

    await page.getByLabel("Query").fill("{service=}")
    await button("Search").click()
    await page.getByRole("alert").getByText("column 10").waitFor()
  })

  it("shows an alert as it fires", async () => {
    await visit("alertrules")
    await page.getByText("No alerts").waitFor()
    await client.apply("alertrules", {
      name: "declines",
      logql: '{level="error"}',
      interval: "1s",
      description: HOSTILE,
    })
    await page.getByRole("row", { name: /declines Firing/ }).waitFor()
    await visit("")
    await card("Needs attention").getByText("declines").waitFor()
  })

  it("keeps hostile text as text, and has a policy that would stop it if it did not", async () => {
    const typed = encodeURIComponent(HOSTILE)
    for (const place of ["", "alertrules/declines", "services/default/pay", "logs", `services?ns=${typed}`]) {
      await visit(place)
      await page.locator("main", { hasText: HOSTILE }).waitFor({ state: "attached" })
      expect(await page.locator("main img, main script").count()).toBe(0)
      expect(await page.title()).toMatch(/Runelog$/)
    }
    expect(faults).toEqual([])
    await expect(page.evaluate((text) => document.body.insertAdjacentHTML("beforeend", text), HOSTILE)).rejects.toThrow(
      "TrustedHTML",
    )
    await until("the browser has reported it", () => faults.splice(0).length > 0)
  })

  it("installs an app from its form, and marks the answer that is refused", async () => {
    const configs = [
      { name: "workers", title: "Workers", type: "number", description: HOSTILE },
      { name: "password", type: "string", auto_fill: "hexstr_16" },
      { name: "sites", type: "array_group", key_item: "host", items: [{ name: "host", title: "Host" }] },
    ]
    await client.submit({ type: "PublishApp", spec: { name: "blog", version: "1.0.0", image: "blog:1", configs } })
    await visit("apps")
    await page.getByText("No apps").waitFor()
    await page.getByRole("link", { name: "Open the catalogue" }).click()
    await page.getByRole("link", { name: "blog" }).click()
    await button("Install").click()
    await dialog().getByText(HOSTILE).waitFor()
    await dialog().getByLabel("Workers").fill("many")
    await dialog().getByLabel("Host").fill("a.example")
    await button("Install", dialog()).click()
    await dialog().locator("label", { hasText: "Workers" }).getByText("must be a number").waitFor()
    await dialog().getByLabel("Workers").fill("7531")
    await button("Install", dialog()).click()

    await button("Upgrade").click()
    await button("Add a row").click()
    await dialog().getByLabel("Host").fill("b.example")
    await button("Upgrade", dialog()).click()
    await card("About").getByText("Revision 2").waitFor()
    const stored = await cluster.must("secret", "reveal", "blog-config")
    for (const answer of ["7531", "a.example", "b.example"]) expect(stored).toContain(answer)
    await visit("apps")
    await button("Why default/blog?").click()
    await dialog().getByText("user:admin").first().waitFor()
    await page.keyboard.press("Escape")
  })

  it("draws only the rows in sight of a long list, and reaches the last by scrolling or by key", async () => {
    await client.cast(
      { services: Array.from({ length: 300 }, (_, at) => ({ name: `z-${100 + at}`, image: "app:1", scale: 0 })) },
      { namespace: "many" },
    )
    await visit("services?ns=many")
    await page.locator('table[aria-rowcount="301"]').waitFor()
    const isShown = async (name) => {
      const [row, frame] = await Promise.all([
        page.getByRole("link", { name }).boundingBox(),
        page.locator(".table").boundingBox(),
      ])
      return row.y >= frame.y && row.y + row.height <= frame.y + frame.height
    }
    await page.locator(".table").evaluate((table) => table.scrollTo(0, table.scrollHeight / 2))
    await until("the middle is shown", () => isShown("z-255"))
    expect(await page.locator("tbody tr").count()).toBeLessThan(50)
    await page.keyboard.press("j")
    await page.locator(".primary:focus").waitFor()
    await page.keyboard.press("End")
    await page.locator(".primary:focus", { hasText: "z-399" }).waitFor()
    await until("the last is shown", () => isShown("z-399"))
    await client.delete("namespaces", "many", { force: true })
    await page.getByText("No services in many").waitFor()
  })

  it("has a page for every kind, in the present and in the past", async () => {
    const { index } = await client.listIndexed("services")
    for (const place of [
      ...Object.keys(KIND_FACTS),
      "network",
      "audit",
      `network?at=${index}`,
      `logs?at=${index}`,
      `?at=${index}`,
    ]) {
      await visit(place)
      await page.locator("main .loaded[aria-busy=false]").first().waitFor({ state: "attached" })
      expect(await page.getByText("This could not be loaded").count(), place).toBe(0)
    }
  })

  it("offers a reader no action, and signs them out when their token is revoked", async () => {
    const { secret } = await client.access.issueToken({ name: "rita", subjectId: "rita", policies: ["readonly"] })
    const reader = await openPage(browser, `${link.split("#")[0]}#/services/default/web`)
    await reader.page.getByLabel("Or paste").fill(secret)
    await button("Sign in", reader.page).click()
    for (const name of ["Scale", "Restart", "Roll back"])
      expect(await button(name, reader.page).isDisabled()).toBe(true)

    const token = await reader.page.evaluate(() => localStorage.getItem("runelog.session"))
    const session = new Client({ servers: [client.server], token })
    await expect(session.scale("web", 9)).rejects.toThrow("user:rita may not scale")
    await client.delete("tokens", "rita")
    await button("Sign in", reader.page).waitFor()
    await expect(session.access.whoami()).rejects.toThrow("not valid")
  })

  it("says when the server has gone, keeps what it showed, and catches up", async () => {
    await visit("services")
    await page.getByRole("row", { name: /^web/ }).waitFor()
    await cluster.node("s2").stop()
    await page.getByText("The server does not answer.").waitFor()
    expect(await page.getByRole("row", { name: /^web/ }).count()).toBe(1)
    await client.apply("services", { name: "meanwhile", image: "app:1", scale: 0 })
    await cluster.node("s2").start()
    await page.getByRole("row", { name: /^meanwhile/ }).waitFor()
    await page.getByText("Live", { exact: true }).waitFor()
  })

  it("shows a server's own state when there is no quorum", async () => {
    await cluster.node("s1").crash()
    await page.reload()
    await page.getByText("What you see may be out of date").waitFor()
    await page.getByRole("row", { name: /^meanwhile/ }).waitFor()
  })
})
