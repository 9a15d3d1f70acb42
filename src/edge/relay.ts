import type { Topic } from "../../domain/node/topic.ts"
import type { NodeView } from "../ports/node-view.ts"
import type { Cancel } from "../ports/time.ts"
import type { Items, Line } from "./protocol.ts"

/** What the edge process has yet to be told of one topic. */
export class Relay<Name extends keyof Items> {
  /** Nothing until the node has heard the topic. */
  all: ReadonlyMap<string, Items[Name]> | undefined
  readonly stop: Cancel
  private untold: Set<string> | "everything" = "everything"

  constructor(
    private readonly name: Name,
    topic: Topic<Items[Name]>,
    view: Pick<NodeView["Service"], "follow">,
    onNews: () => void,
  ) {
    this.stop = view.follow(topic, ({ whole, items, removed }, all) => {
      this.all = all
      if (whole) this.forget()
      if (this.untold !== "everything")
        for (const key of [...items.map(([key]) => key), ...removed]) this.untold.add(key)
      onNews()
    })
  }

  forget(): void {
    this.untold = "everything"
  }

  take(): Line[] {
    const { all, untold, name: topic } = this
    if (!all || (untold !== "everything" && untold.size === 0)) return []
    this.untold = new Set()
    const keys = [...(untold === "everything" ? all.keys() : untold)]
    const items = keys.filter((key) => all.has(key)).map((key) => [key, all.get(key)] as const)
    return [{ topic, whole: untold === "everything", items, removed: keys.filter((key) => !all.has(key)) } as Line]
  }
}
