import { chromium } from "playwright-core"
import { installed } from "./programs.ts"

export const launchBrowser = () =>
  chromium.launch({ executablePath: installed("chromium"), args: ["--disable-gpu", "--disable-quic"] })

/** A page in a profile of its own. `faults` gathers what it throws, and whatever its security policy has to stop. */
export async function openPage(browser, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, locale: "en-US", ...options })
  context.setDefaultTimeout(60_000)
  const page = await context.newPage()
  const faults = []
  page.on("pageerror", (error) => faults.push(error.message))
  page.on("console", (message) => /Security Policy|Trusted/i.test(message.text()) && faults.push(message.text()))
  await page.goto(url)
  const visit = (place) => page.goto(`${url.split("#")[0]}#/${place}`)
  return { page, faults, visit }
}
