import { isoTime } from "../core/envelope.ts"
import { withoutBoxes } from "../keyring/model.ts"
import type { Kind } from "../kind.ts"
import type { RowOf } from "../state.ts"
import { ChannelSpec, sealChannel } from "./channel-spec.ts"
import {
  ApplyAlertRule,
  ApplyChannel,
  ApplySavedView,
  DeleteAlertRule,
  DeleteChannel,
  DeleteSavedView,
} from "./decide.ts"
import {
  type AlertRule,
  AlertRuleSpec,
  type AlertState,
  type Authored,
  type Channel,
  type SavedView,
  SavedViewSpec,
} from "./model.ts"

export interface Authorship {
  readonly id: string
  readonly createdBy: string
  readonly createdAt: string
  readonly updatedAt: string
}

export interface AlertRuleView extends AlertRuleSpec, Authorship {
  readonly state: AlertState
  readonly since: string
  /** The count that brought it to this state. */
  readonly value?: number
  /** The channels that have yet to be told of a transition. */
  readonly undelivered: readonly string[]
}

const viewOf = <Spec>({ id, spec, createdBy, createdAt, updatedAt }: Authored<Spec>): Spec & Authorship => ({
  id,
  ...spec,
  createdBy,
  createdAt: isoTime(createdAt),
  updatedAt: isoTime(updatedAt),
})

const storedIn = <Name extends "alertRules" | "channels" | "savedViews">(
  table: Name,
): Pick<Kind<RowOf<Name>>, "plural" | "namespaced" | "table" | "find" | "list"> => ({
  plural: table.toLowerCase(),
  namespaced: false,
  table,
  find: (state, { name }) => state[table].get(name),
  list: (state, _, from) => state[table].values("", from?.name),
})

export const alertRuleKind: Kind<AlertRule, AlertRuleView> = {
  name: "alertrule",
  aliases: ["alert", "alerts"],
  ...storedIn("alertRules"),
  view: (_, rule) => ({
    ...viewOf(rule),
    state: rule.state,
    since: isoTime(rule.since),
    value: rule.value,
    undelivered: [...new Set(rule.outbox.map(({ channel }) => channel))],
  }),
  cast: { spec: AlertRuleSpec, command: ApplyAlertRule.type },
  deletion: DeleteAlertRule.type,
}

export const channelKind: Kind<Channel, ChannelSpec & Authorship> = {
  name: "channel",
  aliases: [],
  ...storedIn("channels"),
  view: (_, channel) => withoutBoxes(viewOf(channel)),
  cast: { spec: ChannelSpec, command: ApplyChannel.type },
  seal: (spec: ChannelSpec, seal, current) => sealChannel(spec, seal, current?.spec),
  sealed: ({ spec }) => spec,
  deletion: DeleteChannel.type,
}

export const savedViewKind: Kind<SavedView, SavedViewSpec & Authorship> = {
  name: "savedview",
  aliases: ["view", "views"],
  ...storedIn("savedViews"),
  view: (_, view) => viewOf(view),
  cast: { spec: SavedViewSpec, command: ApplySavedView.type },
  deletion: DeleteSavedView.type,
}
