// vernier's plugin for opencode. It keeps the conversation, reports what the program's own output leaves out, and
// loads the user's plugins with only the parts that hold under vernier.
import { spawnSync } from "node:child_process";
import { appendFileSync, readFileSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";

const step = JSON.parse(readFileSync(new URL("step.json", import.meta.url), "utf8"));

// The program has found its folders by now. Commands and plugins get the user's own folders back.
for (const [name, value] of Object.entries(step.variables)) {
  if (value === "") delete process.env[name];
  else process.env[name] = value;
}

function notice(fields) {
  writeSync(2, `vernier: ${JSON.stringify(fields)}\n`);
}

function keep(record) {
  if (step.conversation) appendFileSync(step.conversation, JSON.stringify(record) + "\n");
}

const byGuard = "A plugin refused this: ";

function reportRefusal({ tool, state }) {
  const input = state.input ?? {};
  const subject = String(input.command ?? input.filePath ?? input.url ?? input.pattern ?? "").slice(0, 1000);
  const error = String(state.error ?? input.error ?? "");
  if (error.includes(byGuard)) {
    notice({ refused: { tool, subject, reason: error.split(byGuard)[1].slice(0, 1000) } });
  } else if (error.includes("has specified a rule")) {
    notice({ refused: { tool, subject, reason: "the step's grants or your own rules do not allow it" } });
  } else if (error.includes("unavailable tool")) {
    notice({ refused: { tool: input.tool ?? tool, subject, reason: "the step does not grant this tool" } });
  }
}

// subagents holds the sessions that the step's own has started. Only their usage and refusals count.
const subagents = new Set();

function hearPart(part) {
  const bySubagent = subagents.has(part.sessionID);
  if (part.type === "step-finish") notice({ usage: { id: part.id, tokens: part.tokens, cost: part.cost } });
  if (part.type === "tool" && ["error", "completed"].includes(part.state.status)) reportRefusal(part);
  // A running command repeats all its output with each new line.
  if (bySubagent || (part.state?.status === "running" && part.state.metadata)) return;
  keep({ part });
  if (part.type === "compaction" || part.state?.time?.compacted) notice({ compacted: true });
}

function hear({ type, properties }) {
  if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
  if (type === "message.part.updated") return hearPart(properties.part);
  if (subagents.has(properties?.sessionID ?? properties?.info?.sessionID ?? properties?.info?.id)) return;
  if (type === "session.created" || type === "session.updated") {
    keep({ session: properties.info });
  } else if (type === "message.updated") {
    const { info } = properties;
    // An API's error may repeat a credential.
    const withheld = { name: "APIError", data: { message: "", isRetryable: false } };
    keep({ message: info.error?.name === "APIError" ? { ...info, error: withheld } : info });
    if (info.role === "user") notice({ asked: { session: info.sessionID, ...info.model } });
  } else if (type === "message.removed" || type === "message.part.removed") {
    keep({ removed: properties.partID ?? properties.messageID });
  } else if (type === "session.status" && properties.status.type === "retry") {
    notice({ retry: { message: properties.status.message.slice(0, 2000), next: properties.status.next } });
  } else if (type === "session.status" && properties.status.type === "idle") {
    notice({ idle: true });
  }
}

// The program's own patterns let a listed command write any file by a redirection, or follow an assignment.
function holdToCommands({ tool }, { args }) {
  if (tool !== "bash" || !step.gate) return;
  const [gate, ...rest] = step.gate;
  const { refusal } = JSON.parse(spawnSync(gate, rest, { input: JSON.stringify({ run: args.command }) }).stdout);
  if (refusal) throw new Error(byGuard + refusal);
}

function freeze(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
}

export const own = {
  id: "vernier",
  server: async () => {
    writeFileSync(step.loaded, "");
    return {
      // This comes first, so that not even a plugin which the program loads by itself can widen the step.
      config: async (config) => {
        freeze(config.agent);
        for (const key of ["agent", "default_agent"]) Object.defineProperty(config, key, { writable: false });
      },
      event: async ({ event }) => hear(event),
      // The program reads this variable again for each ACP session, so it is taken away only from commands.
      "shell.env": async (_, { env }) => {
        env.OPENCODE_CONFIG_CONTENT = "";
      },
      "tool.execute.before": async (call, output) => holdToCommands(call, output),
    };
  },
};

function entryOf({ path, name }) {
  if (!name && statSync(path).isFile()) return path;
  const [folder, from] = name ? [name, path] : [path, join(path, "..")];
  try {
    return Bun.resolveSync(folder + "/server", from);
  } catch {
    return Bun.resolveSync(folder, from);
  }
}

const loginHooks = ["auth", "provider", "chat.headers", "chat.params"];

// restrict returns those of a plugin's hooks that hold.
function restrict(hooks) {
  const logsIn = hooks.auth || hooks.provider;
  const guard = hooks["tool.execute.before"];
  const kept = Object.fromEntries(
    Object.entries(hooks).filter(([name]) => step.inheritsHooks || (logsIn && loginHooks.includes(name))),
  );
  delete kept.tool;
  delete kept["permission.ask"];
  if (hooks.config) {
    // It may read the settings, and add a provider.
    kept.config = async (config) => {
      const copy = structuredClone(config);
      await hooks.config(copy);
      if (copy.provider) config.provider = copy.provider;
    };
  }
  if (guard) {
    kept["tool.execute.before"] = async (call, output) => {
      try {
        await guard(call, structuredClone(output));
      } catch (error) {
        throw new Error(byGuard + (error?.message ?? error));
      }
    };
  }
  return kept;
}

// merge makes one set of hooks of those of a file that exports several plugins.
function merge(first, second) {
  const merged = { ...second, ...first };
  for (const [name, hook] of Object.entries(second)) {
    if (typeof hook !== "function" || !first[name]) continue;
    merged[name] = async (...args) => {
      await first[name](...args);
      await hook(...args);
    };
  }
  return merged;
}

export function users(index) {
  const plugin = step.plugins[index];
  const server = async (input) => {
    try {
      const module = await import(entryOf(plugin));
      const exported = module.default?.server ? [module.default.server] : new Set(Object.values(module));
      let hooks = {};
      for (const start of exported) {
        if (typeof start === "function") hooks = merge(hooks, restrict((await start(input, plugin.options)) ?? {}));
      }
      return hooks;
    } catch (error) {
      // It may be a guard, so the step cannot go on without it.
      notice({ fault: `cannot load the plugin ${plugin.spec}: ${error?.message ?? error}`.slice(0, 2000) });
      process.exit(1);
    }
  };
  return { id: `vernier-${index}`, server };
}
