import { RotateCw, Scaling, Undo2 } from "lucide"
import type { VNode } from "preact"
import { MAX_SCALE } from "../../../domain/core/limits.ts"
import { runeError } from "../../client/error.ts"
import { gather, history, submit } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { may } from "../data/session.ts"
import { dateOf } from "../data/words.ts"
import { Action, Form } from "../parts/action.tsx"
import { Changes } from "../parts/changes.tsx"
import { Loaded } from "../parts/states.tsx"
import type { Of } from "./kind.tsx"
import { Rollback } from "./releases.tsx"

/** Without a release there are no revisions, but the log can undo the last change of the spec. */
function Revert({ of: { namespace, name }, close }: Of<"services"> & { readonly close: () => void }): VNode {
  const plan = useAsk([], async () => {
    const [entry] = await gather(
      history.entries({ kind: "service", namespace, name, type: "ServiceUpdated", limit: 1 }),
    )
    if (!entry) throw runeError("NotFound", "Its spec has not changed since it was created.")
    return { entry, ...(await history.revert(entry.index, { dryRun: true })) }
  })
  const index = plan.value?.changes.length ? plan.value.entry.index : undefined
  const perform = index !== undefined && (() => history.revert(index).then(() => `Entry ${index} is undone.`))
  return (
    <Form verb="Roll back" perform={perform} close={close}>
      <Loaded from={plan}>
        {({ entry, changes }) => (
          <>
            <p>
              This undoes what {entry.actor} changed in entry {entry.index}, on {dateOf(entry.time)}.
            </p>
            <Changes of={changes} none="That is undone already" />
          </>
        )}
      </Loaded>
    </Form>
  )
}

export function ServiceActions({ of: service }: Of<"services">): VNode {
  const { namespace, name, metadata } = service
  const release = metadata.ownedBy && { namespace: metadata.ownedBy.namespace, name: metadata.ownedBy.release }
  const mayUpdate = may("update", "services", namespace)

  async function scale(fields: FormData): Promise<string> {
    const count = Number(fields.get("scale"))
    await submit({ type: "ScaleService", namespace, name, scale: count })
    return `${name} is scaled to ${count}.`
  }
  const restart = (): Promise<string> =>
    submit({ type: "RestartService", namespace, name }).then(() => `${name} is restarting.`)

  return (
    <>
      <Action label="Scale" icon={Scaling} title={`Scale ${name}`} isAllowed={may("scale", "services", namespace)}>
        {(close) => (
          <Form verb="Scale" perform={scale} close={close}>
            <label>
              Instances
              <input
                name="scale"
                type="number"
                min={0}
                max={MAX_SCALE}
                defaultValue={service.scale}
                required
                autofocus
              />
            </label>
          </Form>
        )}
      </Action>
      <Action label="Restart" icon={RotateCw} title={`Restart ${name}`} isAllowed={mayUpdate}>
        {(close) => (
          <Form verb="Restart" perform={restart} close={close}>
            <p>Every instance is replaced, as in a rollout.</p>
          </Form>
        )}
      </Action>
      <Action
        label="Roll back"
        icon={Undo2}
        title={release ? `Roll back release ${release.name}` : `Roll back ${name}`}
        isAllowed={
          mayUpdate && (release ? may("update", "releases", release.namespace) : may("list", "audit", namespace))
        }
      >
        {(close) => (release ? <Rollback release={release} close={close} /> : <Revert of={service} close={close} />)}
      </Action>
    </>
  )
}
