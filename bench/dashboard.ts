import { launchBrowser, openPage } from "../test/support/browser.ts"
import { startDev } from "../test/support/rune.ts"
import { millisecondsOf, percentile, report, rounded, spread } from "./figures.ts"

const SERVICES = 10_000
const PER_CAST = 500
const RUNS = 3
const FRAMES = 180

/** Text, since the page cannot run the helpers that a transpiler adds to a function. */
const SCROLL = `(async () => {
  const table = document.querySelector(".table")
  const times = []
  for (let frame = 0; frame <= ${FRAMES}; frame++) {
    times.push(await new Promise(requestAnimationFrame))
    table.scrollTop += 120
  }
  return times.slice(1).map((time, at) => time - times[at])
})()`

/** The list of services in headless Chromium, which draws without a graphics card. No instance is started. */
export async function dashboard(): Promise<void> {
  console.log(`The dashboard, with ${SERVICES.toLocaleString("en-US")} services on one node`)
  const [dev, browser] = await Promise.all([startDev(), launchBrowser()])
  try {
    const client = await dev.client()
    const specOf = (at: number, tag = 1) => ({ name: `app-${at}`, image: `app:${tag}`, scale: 0 })
    for (let from = 0; from < SERVICES; from += PER_CAST)
      await client.cast({ services: Array.from({ length: PER_CAST }, (_, at) => specOf(from + at)) })
    const { page, visit } = await openPage(browser, (await dev.rune(["ui"])).stdout.trim())
    await page.locator(".shell").waitFor()
    await visit("services")

    const whenTrue = async (test: string): Promise<number> =>
      page.evaluate(`(async () => {
        while (!(${test})) await new Promise(requestAnimationFrame)
        return performance.now()
      })()`)
    const [paints, firstRows, allRows, changes] = [[], [], [], []]
    for (let run = 0; run < RUNS; run++) {
      await page.reload({ waitUntil: "domcontentloaded" })
      firstRows.push(await whenTrue('document.querySelector("tbody tr")'))
      allRows.push(await whenTrue(`document.querySelector("table").ariaRowCount === "${SERVICES + 1}"`))
      paints.push(await page.evaluate('performance.getEntriesByName("first-contentful-paint")[0].startTime'))
      changes.push(
        await millisecondsOf(async () => {
          await client.apply("services", specOf(0, run + 2))
          await whenTrue(`document.querySelector("tbody tr").textContent.includes("app:${run + 2}")`)
        }),
      )
    }
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
    const busyMs = async (): Promise<number> =>
      1000 * (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value
    const before = await busyMs()
    const frames: number[] = await page.evaluate(SCROLL)
    const frameCostMs = ((await busyMs()) - before) / FRAMES
    report("first paint", spread(paints, "ms"))
    report("first rows", spread(firstRows, "ms"))
    report("all rows", spread(allRows, "ms"))
    report("from a cast to its row", spread(changes, "ms"))
    report("a frame while scrolling", spread(frames, "ms"), `95th percentile ${rounded(percentile(frames, 0.95))} ms`)
    report("the page's processor time for each", `${rounded(frameCostMs)} ms`)
    report("rows in the document", `${await page.locator("tbody tr").count()}`)
  } finally {
    await Promise.all([browser.close(), dev.destroy()])
  }
}
