import type { VNode } from "preact"
import { fullName } from "../../../domain/core/title.ts"
import { history } from "../data/api.ts"
import { useAsk, WITH_THE_LOG } from "../data/ask.ts"
import { useAt } from "../data/moment.ts"
import { amend, targetAt } from "../data/place.ts"
import { capitalised } from "../data/words.ts"
import { Dialog } from "../parts/dialog.tsx"
import { Loaded, Notice } from "../parts/states.tsx"
import { Trail } from "../parts/trail.tsx"

/** The chain of causes from a resource's standing back to a person or a fault. */
export function Why({ path }: { readonly path: string }): VNode | null {
  const { plural, resource } = targetAt(path.split("/"))
  const at = useAt()
  const ask = plural !== undefined && resource !== undefined && (() => history.why({ kind: plural, ...resource, at }))
  const story = useAsk([path, at], ask, at === undefined && WITH_THE_LOG)
  if (!resource) return null
  return (
    <Dialog kind="drawer" title={`Why ${fullName(resource)}?`} onClose={() => amend({ why: undefined })}>
      <Loaded from={story}>
        {({ standing, steps, cutShort }) => (
          <div class="stack">
            <p class="standing">{capitalised(standing)}</p>
            <Trail of={steps} />
            {cutShort && <Notice tone="warn">{cutShort}</Notice>}
          </div>
        )}
      </Loaded>
    </Dialog>
  )
}
