// vernier's extension for pi. It holds the tools to the step, passes on notes, connects the step's MCP servers, and
// loads the user's own extensions with only the parts that hold under vernier.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
// Every version of pi answers to this name.
import * as program from "@mariozechner/pi-coding-agent";

const step = JSON.parse(readFileSync(new URL("step.json", import.meta.url), "utf8"));

function notice(fields) {
  writeSync(2, `vernier: ${JSON.stringify(fields)}\n`);
}

function giveUp(message, advice) {
  notice({ fault: { message, advice } });
  process.exit(1);
}

function refuse(call, reason) {
  const subject = String(call.input.command ?? call.input.path ?? "").slice(0, 1000);
  notice({ refused: { tool: call.toolName, subject, reason: reason.slice(0, 1000) } });
  return { block: true, reason };
}

function holdToGrants(call, context) {
  const question = {};
  if (call.toolName === "write" || call.toolName === "edit") {
    const given = call.input.path.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir());
    question.write = resolve(context.cwd, given);
  } else if (call.toolName === "bash") {
    question.run = call.input.command;
  } else {
    return;
  }
  const [gate, ...args] = step.gate;
  const answer = JSON.parse(spawnSync(gate, args, { input: JSON.stringify(question) }).stdout);
  if (answer.refusal) return refuse(call, answer.refusal);
  // The tool gets the very path that was judged.
  if (answer.path) call.input.path = answer.path;
}

// refusalsOnly gives a guard a copy of the call, so that it cannot change it.
function refusalsOnly(guard) {
  return async (call, context) => {
    try {
      const said = await guard({ ...call, input: structuredClone(call.input) }, context);
      if (said?.block) return refuse(call, String(said.reason ?? "An extension refused this."));
    } catch (error) {
      return refuse(call, String(error?.message ?? error));
    }
  };
}

// instructionsIn returns the file that pi would load if it were started in a folder.
function instructionsIn(folder) {
  return ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"].map((name) => join(folder, name)).find(existsSync);
}

function quoted(file) {
  return `\n\nInstructions from ${file}:\n\n${readFileSync(file, "utf8")}`;
}

// pi loads the instructions of the folders above it. This adds those below, with the first use of a file there,
// and those that the user's own tree has and a worktree lacks.
function addInstructions(pi) {
  pi.on("before_agent_start", ({ systemPrompt }) => {
    const lacking = step.folders.flatMap(({ own, work }) => {
      const file = instructionsIn(own);
      return file && !existsSync(join(work, basename(file))) ? [file] : [];
    });
    if (lacking.length > 0) return { systemPrompt: systemPrompt + lacking.map(quoted).join("") };
  });
  const seen = new Set();
  pi.on("tool_result", ({ toolName, input, content, isError }, { cwd }) => {
    if (isError || !["read", "edit", "write"].includes(toolName)) return;
    let text = "";
    for (let folder = dirname(resolve(cwd, input.path)); folder.startsWith(cwd + "/"); folder = dirname(folder)) {
      const file = !seen.has(folder) && instructionsIn(folder);
      seen.add(folder);
      if (file) text = quoted(file) + text;
    }
    if (text) return { content: [...content, { type: "text", text }] };
  });
}

// passOnNotes puts a person's notes into the next request. After a last answer, they make the turn go on.
function passOnNotes(pi) {
  pi.on("turn_end", async ({ message }) => {
    if (!["stop", "toolUse"].includes(message.stopReason)) return;
    const names = readdirSync(step.notes).filter((name) => name.endsWith(".note"));
    const paths = names.sort().map((name) => join(step.notes, name));
    const texts = paths.map((path) => readFileSync(path, "utf8"));
    for (const path of paths) rmSync(path);
    if (texts.length > 0) await pi.sendUserMessage(texts.join("\n\n"), { deliverAs: "steer" });
  });
}

async function extensionPaths() {
  const agentDir = program.getAgentDir();
  const settings = { global: JSON.stringify(step.settings), project: JSON.stringify(step.projectSettings) };
  const storage = { withLock: (scope, read) => void read(settings[scope]) };
  const settingsManager = program.SettingsManager.fromStorage(storage, { projectTrusted: true });
  const packages = new program.DefaultPackageManager({ cwd: step.project, agentDir, settingsManager });
  const { extensions } = await packages.resolve(async () => "skip");
  // The stand-in for the tree has links to whatever was added since the run began.
  const added = (path) => {
    const installed = ["npm", "git"].some((folder) => path.startsWith(join(step.project, ".pi", folder) + "/"));
    return path.startsWith(step.tree + "/") && !installed && !step.pinned.includes(relative(step.tree, path));
  };
  return extensions.filter(({ path, enabled }) => enabled && !added(path)).map(({ path }) => path);
}

// These calls would give the agent more than the step grants, or show it skills.
const neverCalled = ["setActiveTools", "registerMcpServer"];
const neverHeard = ["resources_discover", "project_trust"];
// A guard or a login may need these to set itself up.
const lifecycle = ["session_start", "session_shutdown"];
const alwaysCalled = /^(get|exec$|events$|registerFlag$|(un)?registerProvider$)/;

async function load(pi, path) {
  const handlers = [];
  let essential = false;
  const api = new Proxy({}, {
    get(_, name) {
      if (name === "on") {
        return (event, handler) => {
          handlers.push({ event, handler });
          return () => {};
        };
      }
      essential ||= name === "registerProvider";
      const kept = alwaysCalled.test(String(name)) || (step.inheritsHooks && !neverCalled.includes(name));
      return kept || !pi[name] ? pi[name] : () => {};
    },
  });
  const module = await import(path);
  await (module.default ?? module)(api);
  essential ||= handlers.some(({ event }) => event === "tool_call");
  for (const { event, handler } of handlers) {
    if (event === "tool_call") {
      pi.on(event, refusalsOnly(handler));
    } else if (step.inheritsHooks ? !neverHeard.includes(event) : essential && lifecycle.includes(event)) {
      pi.on(event, handler);
    }
  }
}

async function connectServers(pi) {
  if (!program.createMcpExtension) {
    giveUp("this version of pi has no MCP", step.install);
  }
  const servers = step.servers.map(({ name, config }) => ({ name, config, source: "vernier", scope: "extension" }));
  const loadConfig = () => ({ servers, errors: [], autoEnableCodemode: false });
  await program.createMcpExtension({ loadConfig, startupWaitMs: 60_000 })(pi);
  pi.on("agent_start", () => {
    for (const { name, prefix, required } of step.servers) {
      if (required && !pi.getAllTools().some((tool) => tool.name.startsWith(prefix))) {
        giveUp(`the MCP server "${name}" did not start, or has no tools`, "check that it runs by hand");
      }
    }
  });
}

export default async function (pi) {
  // The project's settings and extensions come from their pinned copies, not from the tree.
  pi.on("project_trust", () => ({ trusted: "no" }));
  pi.on("tool_call", holdToGrants);
  pi.on("after_provider_response", ({ status, headers }) => {
    if (status === 429) notice({ response: { retryAfter: Number(headers?.["retry-after"]) || 0 } });
  });
  addInstructions(pi);
  passOnNotes(pi);
  if (step.servers.length > 0) await connectServers(pi);
  for (const path of await extensionPaths()) {
    try {
      await load(pi, path);
    } catch (error) {
      giveUp(`cannot load the extension ${path}: ${error?.message ?? error}`, "correct or remove it");
    }
  }
}
