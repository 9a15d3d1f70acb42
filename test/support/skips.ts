/** A reporter that names every skipped suite with its remedy. Under RUNE_TEST_ALL, a skip fails the run. */
export default class Skips {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")])
    for (const test of skipped)
      if (test.result().note) console.log(`Skipped: ${test.fullName}\n  ${test.result().note}`)
    if (skipped.length === 0 || !process.env.RUNE_TEST_ALL) return
    console.error(`${skipped.length} skipped, and RUNE_TEST_ALL allows none.`)
    process.exitCode = 1
  }
}
