export const shell = (name, script, more = {}) => ({ name, process: { command: "sh", args: ["-c", script] }, ...more })

export const sleeper = (name, more = {}) => shell(name, "echo awake; exec sleep 600", more)
