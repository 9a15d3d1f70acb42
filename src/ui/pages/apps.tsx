import { ArrowUp, Download } from "lucide"
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { AppForm } from "../../../domain/app/form.ts"
import type { CommandInput } from "../../../domain/commands.ts"
import type { Ref } from "../../../domain/core/envelope.ts"
import { isProblem } from "../../client/error.ts"
import { appFormPath } from "../../contract/apps.ts"
import { messageOf } from "../../contract/thrown.ts"
import { read, submit } from "../data/api.ts"
import { useAsk } from "../data/ask.ts"
import { useRows } from "../data/live.ts"
import { go, href, hrefOf, useParams } from "../data/place.ts"
import { may, maySomewhere } from "../data/session.ts"
import { Action, Form } from "../parts/action.tsx"
import { Card, Facts } from "../parts/layout.tsx"
import { Link } from "../parts/marks.tsx"
import { Notice } from "../parts/states.tsx"
import { Questions, valuesOf } from "./app-questions.tsx"
import { InstancesCard } from "./instances.tsx"
import type { KindPages } from "./kind.tsx"

const SIZES = [
  ["cpu", "Processor"],
  ["memory", "Memory"],
  ["volume", "Volume"],
] as const

function Terms({ of: { depends, replicas, sizes } }: { readonly of: AppForm }): VNode {
  return (
    <>
      {depends.map(({ spec, version, candidates, app }) => (
        <label key={spec}>
          Its {spec} {version}
          <select name={`bind.${spec}`}>
            {candidates.map((name) => (
              <option key={name} selected={name === app}>
                {name}
              </option>
            ))}
          </select>
          {candidates.length === 0 && <small class="fault">Install one in this namespace first.</small>}
        </label>
      ))}
      <div class="answer-row">
        <label>
          Replicas
          <input name="replicas" type="number" min={1} placeholder={`${replicas}`} />
        </label>
        {SIZES.filter(([name]) => sizes[name].value).map(([name, title]) => (
          <label key={name}>
            {title}
            <input name={name} placeholder={sizes[name].value} />
            <small>{[sizes[name].min, sizes[name].max].filter(Boolean).join(" to ")}</small>
          </label>
        ))}
      </div>
    </>
  )
}

interface DeployProps {
  readonly app: Ref
  /** Given, the app is a new one, whose name may be chosen. */
  readonly spec?: string
  readonly close: () => void
}

/** The questions of `rune app install`, as a form. The server checks the answers. */
function Deploy({ app: suggested, spec, close }: DeployProps): VNode {
  const [app, setApp] = useState(suggested)
  const [answers, setAnswers] = useState<unknown>()
  const [faults, setFaults] = useState<ReadonlyMap<string, string>>(new Map())
  const {
    value: form,
    error,
    isLoading,
  } = useAsk([app], () => read<AppForm>(appFormPath(app.namespace, app.name), { spec }))

  async function deploy({ questions, depends, revision }: AppForm, fields: FormData): Promise<string> {
    const given = (name: string): string | undefined => `${fields.get(name) ?? ""}` || undefined
    const order = {
      values: valuesOf(questions, answers),
      bind: Object.fromEntries(depends.map((one) => [one.spec, given(`bind.${one.spec}`)])),
      replicas: Number(given("replicas")) || undefined,
      ...Object.fromEntries(SIZES.map(([name]) => [name, given(name)])),
    }
    await submit({ type: "DeployApp", ...app, spec, ...order, ifGeneration: revision } as CommandInput).catch(
      (refusal) => {
        const errors = isProblem(refusal, "Invalid") ? refusal.problem.errors : undefined
        setFaults(new Map(errors?.map(({ field, detail }) => [field, detail.replace(field, "This")])))
        throw refusal
      },
    )
    go(hrefOf("apps", app))
    return `${app.name} is being deployed.`
  }

  const naming = (field: keyof Ref, title: string): VNode => (
    <label>
      {title}
      <input
        value={app[field]}
        required
        onInput={({ currentTarget }) => setApp({ ...app, [field]: currentTarget.value })}
      />
    </label>
  )
  return (
    <Form
      verb={form?.installedVersion ? "Upgrade" : "Install"}
      perform={!isLoading && form && ((fields) => deploy(form, fields))}
      close={close}
    >
      {spec && (
        <div class="answer-row">
          {naming("name", "Name")}
          {naming("namespace", "Namespace")}
        </div>
      )}
      {error !== undefined && app.name && app.namespace && <Notice tone="bad">{messageOf(error)}</Notice>}
      {form?.installedVersion && (
        <Notice tone="busy">
          {app.name} is at version {form.installedVersion}, and goes to {form.version}. What you leave blank stays as it
          is.
        </Notice>
      )}
      {form && <Questions of={form.questions} value={answers} onChange={setAnswers} field="values" faults={faults} />}
      {form && <Terms of={form} />}
    </Form>
  )
}

export const appSpecPages: KindPages<"appspecs"> = {
  hint: (
    <>
      <code>rune app publish FILE</code> adds one to the catalogue.
    </>
  ),
  Actions: ({ of: { name } }) => {
    const namespace = useParams().ns || "default"
    return (
      <Action label="Install" icon={Download} title={`Install ${name}`} isAllowed={maySomewhere("create", "apps")}>
        {(close) => <Deploy app={{ namespace, name }} spec={name} close={close} />}
      </Action>
    )
  },
}

export const appPages: KindPages<"apps"> = {
  isLiveOnly: true,
  hint: "Choose one from the catalogue, and install it.",
  ListActions: () => (
    <a class="button" href={href("appspecs")}>
      Open the catalogue
    </a>
  ),
  Actions: ({ of: { namespace, name } }) => (
    <Action
      label="Upgrade"
      icon={ArrowUp}
      title={`Upgrade or configure ${name}`}
      isAllowed={may("update", "apps", namespace)}
    >
      {(close) => <Deploy app={{ namespace, name }} close={close} />}
    </Action>
  ),
  Main: ({ of: { namespace, name } }) => <InstancesCard from={useRows("instances", { namespace, service: name })} />,
  Side: ({ of }) => (
    <Card title="About">
      <Facts
        of={{
          Spec: of.spec && <Link plural="appspecs" of={{ name: of.spec }}>{`${of.spec} ${of.version}`}</Link>,
          Service: <Link plural="services" of={of} />,
          Release: <Link plural="releases" of={of}>{`Revision ${of.revision}`}</Link>,
          Needs: of.depends.map(({ app }) => app).join(", "),
          "Used by": of.usedBy.join(", "),
        }}
      />
    </Card>
  ),
}
