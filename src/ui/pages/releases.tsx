import { Undo2 } from "lucide"
import type { VNode } from "preact"
import type { Ref } from "../../../domain/core/envelope.ts"
import { fullName, titleOf } from "../../../domain/core/title.ts"
import type { RevisionView } from "../../../domain/release/kind.ts"
import { releases, submit } from "../data/api.ts"
import { useAsk, WITH_THE_LOG } from "../data/ask.ts"
import { useResource } from "../data/live.ts"
import { useAt, useNow } from "../data/moment.ts"
import { amend, hrefOf, pluralOf, useParams } from "../data/place.ts"
import { may } from "../data/session.ts"
import { ago } from "../data/words.ts"
import { Action, Form } from "../parts/action.tsx"
import { Changes } from "../parts/changes.tsx"
import { Card, Facts } from "../parts/layout.tsx"
import { Status, Travel, WhyButton } from "../parts/marks.tsx"
import { Empty, Loaded } from "../parts/states.tsx"
import { type Column, Table } from "../parts/table.tsx"
import type { KindPages, Of } from "./kind.tsx"

interface RollbackProps {
  readonly release: Ref
  readonly to?: number
  readonly close: () => void
}

/** What is confirmed is the plan that is shown: the command is refused if another revision has come since. */
export function Rollback({ release: { namespace, name }, to, close }: RollbackProps): VNode {
  const ifGeneration = useResource("releases", { namespace, name }).value?.revision
  const command = { type: "RollbackRelease", namespace, name, to, ifGeneration } as const
  const plan = useAsk([command], () => releases.plan(command))
  const perform = plan.value && !plan.isLoading && (() => submit(command).then(() => `${name} is rolling back.`))
  return (
    <Form verb="Roll back" perform={perform} close={close}>
      <p>
        This makes a new revision from {to === undefined ? "the previous one" : `revision ${to}`}, with the images that
        it ran.
      </p>
      <Loaded from={plan}>{(steps) => <Changes of={steps} none="No resource would change" />}</Loaded>
    </Form>
  )
}

function RollbackAction({ of, to }: Of<"releases"> & { readonly to?: number }): VNode {
  const label = to === undefined ? "Roll back" : `Roll back to ${to}`
  return (
    <Action
      label={label}
      icon={Undo2}
      title={`Roll back ${of.name}`}
      isAllowed={may("update", "releases", of.namespace)}
    >
      {(close) => <Rollback release={of} to={to} close={close} />}
    </Action>
  )
}

function Revisions({ of }: Of<"releases">): VNode {
  const { namespace, name, history } = of
  const [params, now] = [useParams(), useNow()]
  const at = history.findIndex(({ revision }) => `${revision}` === params.revision)
  const [from, to = of.revision] =
    at < 0 ? [history.at(-2)?.revision] : [history[at - 1]?.revision, history[at]?.revision]
  const diff = useAsk([from, to], from !== undefined && (() => releases.diff(name, { namespace, from, to })))
  const columns: Column<RevisionView>[] = [
    {
      heading: "Revision",
      width: 90,
      cell: ({ revision }) => (
        <button
          type="button"
          class="primary"
          aria-current={revision === to}
          onClick={() => amend({ revision: `${revision}` })}
        >
          {revision}
        </button>
      ),
    },
    { heading: "Status", width: 130, cell: (one) => <Status of={one} /> },
    { heading: "By", width: 130, isMinor: true, cell: ({ actor }) => actor },
    { heading: "When", width: 90, isMinor: true, cell: ({ createdAt }) => ago(createdAt, now) },
    {
      heading: "Note",
      width: 120,
      grows: true,
      isMinor: true,
      cell: (one) => one.statusMessage ?? (one.restores ? `Rollback to ${one.restores}` : one.manifest?.version),
    },
    { heading: "Entry", width: 84, cell: ({ index }) => <Travel index={index} /> },
  ]
  return (
    <>
      <Card title="Revisions">
        <Table label="Revisions" columns={columns} rows={history.toReversed()} keyOf={({ revision }) => revision} />
      </Card>
      <Card title={`What revision ${to} changed`} aside={to !== of.revision && <RollbackAction of={of} to={to} />}>
        {from === undefined ? (
          <Empty title="It is the earliest that is kept" />
        ) : (
          <Loaded from={diff}>{(steps) => <Changes of={steps} none={`It is the same as revision ${from}`} />}</Loaded>
        )}
      </Card>
    </>
  )
}

function Drift({ of: { namespace, name } }: Of<"releases">): VNode {
  const drift = useAsk([], () => releases.diff(name, { namespace }), { ...WITH_THE_LOG, everyMs: 3_000 })
  return (
    <Card title="Drift" aside="What casting it again would change">
      <Loaded from={drift}>{(steps) => <Changes of={steps} none="The cluster is as this release left it" />}</Loaded>
    </Card>
  )
}

function Side({ of: { owns, manifest, source, valueNames, stage } }: Of<"releases">): VNode {
  const rows = owns.map(({ resourceType: kind, ...rest }) => ({ kind, plural: pluralOf(kind) ?? kind, ...rest }))
  const columns: Column<(typeof rows)[number]>[] = [
    {
      heading: "Name",
      width: 120,
      grows: true,
      cell: (one) => (
        <a class="primary" href={hrefOf(one.plural, one)}>
          {fullName(one)}
        </a>
      ),
    },
    { heading: "Kind", width: 110, cell: ({ kind, kept }) => (kept ? `${kind}, kept` : kind) },
    { heading: "", width: 64, cell: (one) => <WhyButton plural={one.plural} of={one} isQuiet /> },
  ]
  const facts = { Stage: stage, Version: manifest?.version, Source: source?.location, Values: valueNames?.join(", ") }
  return (
    <Card title="Resources">
      {Object.values(facts).some(Boolean) && <Facts of={facts} />}
      {rows.length > 0 ? (
        <Table label="Resources" columns={columns} rows={rows} keyOf={titleOf} />
      ) : (
        <Empty title="It owns nothing" />
      )}
    </Card>
  )
}

export const releasePages: KindPages<"releases"> = {
  isLiveOnly: true,
  hint: (
    <>
      <code>rune cast FILE --release NAME</code> makes one, with revisions to compare and go back to.
    </>
  ),
  Actions: RollbackAction,
  Main: ({ of }) => (
    <>
      <Revisions of={of} />
      {useAt() === undefined && !of.status.startsWith("uninstall") && <Drift of={of} />}
    </>
  ),
  Side,
}
