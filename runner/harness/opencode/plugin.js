// cellrun's plugin for OpenCode. It hands over the login, denies what nobody is there to approve,
// runs the bus's hooks, and writes the journal that session.py and transcript.py read.
import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";

const LONGEST_ERROR = 4000;
const HOOK_TIMEOUT_MS = 30_000;
const SCRIPTED_RETRY_MS = 20;
const MARK = '{\n  "$schema": "https://opencode.ai/config.json",';

const orders = JSON.parse(process.env.CELLRUN_OPENCODE);
delete process.env.CELLRUN_OPENCODE;

const subAgents = new Set();
const models = new Map();
const statuses = new Map();
let briefing;
let askedAboutServers = false;

function note(type, session, fields) {
  const row = { type, at: Date.now() / 1000, session, sub: subAgents.has(session), ...fields };
  appendFileSync(orders.journal, JSON.stringify(row) + "\n");
}

// OpenCode has found its folders by now, and its commands are to see the seat's own variables.
function restoreVariables() {
  for (const [name, value] of Object.entries(orders.restore)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

// OpenCode adds a line to a project's settings as it reads them, which would count as the team's.
function restoreSettings() {
  for (const [path, start] of Object.entries(orders.unmarked)) {
    const text = existsSync(path) ? readFileSync(path, "utf8") : "";
    if (text.startsWith(MARK)) writeFileSync(path, `${start}{${text.slice(MARK.length)}`);
  }
}

function merged(below, above) {
  const isTable = (value) => value?.constructor === Object;
  if (!isTable(below) || !isTable(above)) return above;
  const entries = Object.entries(above).map(([key, value]) => [key, merged(below[key], value)]);
  return { ...below, ...Object.fromEntries(entries) };
}

async function runHooks(event) {
  const options = { env: process.env, timeout: HOOK_TIMEOUT_MS };
  const run = ({ argv: [program, ...args] }) =>
    new Promise((done) => execFile(program, args, options, (_, output) => done(output)));
  return (await Promise.all((orders.hooks[event] ?? []).map(run))).join("\n").trim();
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// OpenCode records a reply's usage only once the reply's tools have finished, and tells nothing of
// an error but its message while it retries. So both are read from the reply as it passes.
function watchReplies() {
  const send = globalThis.fetch;
  const watching = async (url, request) => {
    const session = new Headers(request?.headers).get("x-opencode-session-id");
    if (!session) return send(url, request);
    const asked = parsed(request.body);
    const about = { model: models.get(session), tier: asked?.service_tier ?? asked?.speed };
    const reply = await send(url, request);
    const { status, statusText } = reply;
    const headers = new Headers(reply.headers);
    if (orders.scripted) headers.set("retry-after-ms", String(SCRIPTED_RETRY_MS));
    if (reply.ok) {
      const body = reply.body?.pipeThrough(eventReader(session, about));
      return new Response(body, { status, statusText, headers });
    }
    const body = await reply.text();
    const plan = headers.get("anthropic-ratelimit-unified-status");
    note("refused", session, { status, plan, body: body.slice(0, LONGEST_ERROR) });
    return new Response(body, { status, statusText, headers });
  };
  globalThis.fetch = Object.assign(watching, send);
}

function eventReader(session, about) {
  const reply = crypto.randomUUID();
  const decoder = new TextDecoder();
  let unread = "";
  let lastUsage;
  const read = (line) => {
    const event = line.startsWith("data:") ? parsed(line.slice("data:".length)) : undefined;
    const inner = event?.response ?? event?.message ?? event?.x_groq;
    const usage = event?.usage ?? event?.usageMetadata ?? inner?.usage;
    const error = event?.error ?? inner?.error;
    if (usage && JSON.stringify(usage) !== lastUsage) {
      lastUsage = JSON.stringify(usage);
      note("usage", session, { reply, ...about, usage });
    }
    if (error) note("refused", session, { body: JSON.stringify({ error }).slice(0, LONGEST_ERROR) });
  };
  return new TransformStream({
    transform(chunk, stream) {
      const lines = (unread + decoder.decode(chunk, { stream: true })).split("\n");
      unread = lines.pop();
      lines.forEach(read);
      stream.enqueue(chunk);
    },
  });
}

function notePart({ sessionID: session, ...part }) {
  const model = models.get(session);
  if (part.type === "step-finish") {
    note("step", session, { id: part.id, model, tokens: part.tokens });
  } else if (part.type === "text" && part.time?.end && !part.synthetic) {
    note("text", session, { id: part.id, model, text: part.text });
  } else if (part.type === "tool" && ["completed", "error"].includes(part.state.status)) {
    const { input, output, error, metadata } = part.state;
    const call = { call: part.callID, model, tool: part.tool, input };
    note("result", session, { ...call, output, error, exit: metadata?.exit });
  }
}

function noteStatus(client, session, { type, next, message }) {
  if (type !== statuses.get(session) || next) {
    note("status", session, { status: type, next: next && next / 1000, message });
  }
  statuses.set(session, type);
  // After an error in mid-stream it backs off for a minute in all, whatever the headers say.
  if (orders.scripted && next - Date.now() > 1000) {
    note("error", session, { name: "APIError", message });
    return client.session.abort({ path: { id: session } });
  }
}

function deny(client, { id, sessionID, permission, patterns }) {
  note("asked", sessionID, { id, what: `${permission}: ${patterns.join(", ")}` });
  // The client that plugins get has no method for an answer with a reason.
  const body = { reply: "reject", message: orders.denial };
  return client._client.post({ url: `/permission/${id}/reply`, body });
}

function onEvent(client, { type, properties: about }) {
  const session = about?.sessionID;
  switch (type) {
    case "session.created":
      if (about.info.parentID) subAgents.add(about.info.id);
      return note("session", about.info.id, { version: about.info.version });
    case "session.status":
      return noteStatus(client, session, about.status);
    case "session.error": {
      const { message, statusCode: status, responseBody } = about.error?.data ?? {};
      const body = responseBody?.slice(0, LONGEST_ERROR);
      return note("error", session, { name: about.error?.name, message, status, body });
    }
    case "message.part.updated":
      return notePart(about.part);
    case "permission.asked":
      return orders.denial && deny(client, about);
    case "question.asked":
      return note("question", session, { id: about.id });
    case "permission.replied":
    case "question.replied":
    case "question.rejected":
      return note("answered", session, { id: about.requestID });
  }
}

async function noteDeadServers(client) {
  const { data } = await client.mcp.status();
  for (const [name, { status, error }] of Object.entries(data ?? {})) {
    if (status === "failed") note("mcp-failed", undefined, { name, error });
  }
}

watchReplies();

export const Cellrun = async ({ client }) => {
  restoreVariables();
  restoreSettings();
  note("start", undefined, { asks: Boolean(orders.denial) });
  return {
    config: async (config) => {
      config.provider = merged(config.provider, orders.provider);
    },
    event: async ({ event }) => onEvent(client, event),
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      note("prompt", sessionID, { id: message.id, text: typed.map((it) => it.text).join("\n") });
    },
    "chat.params": async ({ sessionID, model, message }) => {
      models.set(sessionID, `${model.providerID}/${model.id}`);
      const efforts = Object.keys(model.variants ?? {});
      const asked = { model: models.get(sessionID), effort: orders.effort, efforts };
      note("request", sessionID, { prompt: message.id, ...asked });
      if (!askedAboutServers) {
        askedAboutServers = true;
        await noteDeadServers(client);
      }
    },
    "tool.execute.before": async ({ sessionID, callID, tool }, { args }) => {
      note("tool", sessionID, { call: callID, model: models.get(sessionID), tool, input: args });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (subAgents.has(sessionID)) return;
      const text = await (briefing ??= runHooks("SessionStart"));
      // Some open models' templates allow only one system message.
      if (text) system[0] += `\n\n${text}`;
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      if (subAgents.has(sessionID)) return;
      await runHooks("PreCompact");
      briefing = undefined;
    },
  };
};
