import type { Resource } from "../cast-file.ts"
import { cyclesAmong } from "../cycles.ts"
import { putContainer } from "./container.ts"
import type { Dependency } from "./grammar.ts"
import { putGrants } from "./grants.ts"
import { isJob, putLifecycle } from "./lifecycle.ts"
import { fingerprint } from "./names.ts"
import { putNetwork, wiringOf } from "./network.ts"
import type { Project } from "./project.ts"
import { Ledger, Sheet, type Terms } from "./sheet.ts"
import { keepVolumesTogether, putStorage } from "./storage.ts"

/** With `restart: true`, a dependency's spec is part of the template, so that a change to it replaces the instances. */
function putFollowed(sheets: readonly Sheet[]): void {
  const prints = new Map(sheets.map(({ member, draft }) => [member.key, fingerprint(JSON.stringify(draft.spec), 12)]))
  for (const sheet of sheets) {
    const followed = [...sheet.member.dependencies].flatMap(([key, { restart }]) =>
      restart ? `${prints.get(key)}` : [],
    )
    if (followed.length > 0)
      sheet.put("container.labels", { ...sheet.member.labels, "rune.io/follows": followed.join(" ") }, "depends_on")
  }
}

/** The resources that a project comes to. What is wrong with it is added to its findings. */
export function translate(project: Project, terms: Terms): Resource[] {
  const { members, findings } = project
  const awaited = new Map<string, Set<Dependency["condition"]>>()
  for (const { dependencies } of members.values())
    for (const [key, { condition }] of dependencies) awaited.set(key, new Set(awaited.get(key)).add(condition))

  const [ledger, wiring] = [new Ledger(project, terms), wiringOf(project)]
  const sheets = [...members.values()].map((member) => new Sheet(ledger, member, isJob(member, awaited)))
  for (const sheet of sheets) {
    putContainer(sheet)
    putLifecycle(sheet, awaited)
    putNetwork(sheet, wiring)
    putStorage(sheet)
    putGrants(sheet)
  }
  putFollowed(sheets)
  keepVolumesTogether(ledger, sheets)
  const resources = [...ledger.drafts.values()].flatMap((draft) => draft.finish(findings))
  for (const fault of cyclesAmong(resources.filter(({ kind }) => kind === "service" || kind === "job")))
    findings.add(fault)
  return resources
}
