import { expect, it } from "vitest"
import { environmentOf, readingsOf } from "../../../src/runners/launch.ts"
import { instanceOf } from "./support.ts"

it.each([
  ["nginx", [["nginx"]]],
  ["nginx -g 'daemon off;'", [["nginx", "-g", "daemon off;"]]],
  ['sh -c "echo $HOME *"', [["sh", "-c", "echo $HOME *"]]],
  ["/opt/my app/run", [["/opt/my", "app/run"], ["/opt/my app/run"]]],
  ['say "unclosed', [['say "unclosed']]],
  [" ", [[" "]]],
])("reads the command %j", (command, readings) => {
  expect(readingsOf(command)).toEqual(readings)
})

it("puts the built-in variables over the template's", () => {
  const ports = [
    { name: "http", port: 80 },
    { name: "admin-ui", port: 81 },
  ]
  const instance = instanceOf(
    { env: { MODE: "fast", RUNE_INSTANCE_ID: "mine" }, ports },
    { owner: { name: "my-app" }, ordinal: 2 },
  )
  expect(environmentOf(instance, "host", instance.template.env)).toEqual({
    MODE: "fast",
    RUNE_SERVICE_NAME: "my-app",
    RUNE_SERVICE_NAMESPACE: "default",
    RUNE_INSTANCE_ID: instance.id,
    RUNE_INSTANCE_ORDINAL: "2",
    MY_APP_SERVICE_HOST: "host",
    MY_APP_SERVICE_PORT: "80",
    MY_APP_SERVICE_PORT_HTTP: "80",
    MY_APP_SERVICE_PORT_ADMIN_UI: "81",
  })
})
