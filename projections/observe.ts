import { envelope, revise, touch } from "../domain/core/envelope.ts"
import type { AlertRule, AlertState, Authored, Notice, ObserveEvent } from "../domain/observe/model.ts"
import type { Draft, Reducers } from "./draft.ts"

const created = <Spec extends { readonly name: string }>(
  { state }: Draft,
  { id, spec, createdBy }: Pick<Authored<Spec>, "id" | "spec" | "createdBy">,
): Authored<Spec> => ({ ...envelope(id, { namespace: "", name: spec.name }, state), spec, createdBy })

const enter =
  (state: AlertState) =>
  (draft: Draft, { name, value, notices }: Extract<ObserveEvent, { notices: unknown }>): void =>
    draft.update("alertRules", name, (rule) => {
      const at = draft.state.time
      const news = { state: state === "firing" ? state : "resolved", previous: rule.state, value, at } as const
      const added = notices.map((notice): Notice => ({ ...notice, ...news, rule: rule.spec }))
      return touch(rule, draft.state, { state, since: at, value, outbox: [...rule.outbox, ...added] })
    })

const settle = (draft: Draft, { name, noticeId }: { readonly name: string; readonly noticeId: string }): void =>
  draft.update("alertRules", name, (rule) =>
    touch(rule, draft.state, { outbox: rule.outbox.filter(({ id }) => id !== noticeId) }),
  )

export const observeReducers: Reducers<ObserveEvent> = {
  AlertRuleCreated: (draft, event) =>
    draft.put("alertRules", { ...created(draft, event), state: "ok", since: draft.state.time, outbox: [] }),
  // A changed condition has to hold for the whole of `for` again.
  AlertRuleUpdated: (draft, { spec }) =>
    draft.update("alertRules", spec.name, (rule) => {
      const afresh: Partial<AlertRule> = rule.state === "pending" ? { state: "ok", since: draft.state.time } : {}
      return revise(rule, draft.state, { spec, ...afresh })
    }),
  AlertRuleDeleted: (draft, { name }) => draft.remove("alertRules", name),
  AlertPended: enter("pending"),
  AlertFired: enter("firing"),
  AlertResolved: enter("ok"),
  AlertCleared: enter("ok"),
  AlertDelivered: settle,
  AlertDeliveryFailed: settle,
  ChannelCreated: (draft, event) => draft.put("channels", created(draft, event)),
  ChannelUpdated: (draft, { spec }) => draft.update("channels", spec.name, (row) => revise(row, draft.state, { spec })),
  ChannelDeleted: (draft, { name }) => draft.remove("channels", name),
  ChannelTested: () => {},
  SavedViewCreated: (draft, event) => draft.put("savedViews", created(draft, event)),
  SavedViewUpdated: (draft, { spec }) =>
    draft.update("savedViews", spec.name, (row) => revise(row, draft.state, { spec })),
  SavedViewDeleted: (draft, { name }) => draft.remove("savedViews", name),
}
