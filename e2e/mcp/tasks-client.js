// Starts, follows and cancels real jobs with the official client and its Tasks extension.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";

const url = new URL(process.argv[2]);
const authorization = `Bearer ${process.env.EARSHOT_TOKEN}`;
const protocolVersion = "2026-07-28";
const clientInfo = { name: "tasks-client", version: "1" };
const clientCapabilities = { elicitation: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };

/**
 * The extension leaves it to its host to carry the requests that it frames.
 * @type {import("@modelcontextprotocol/ext-tasks/client").RawClientDispatch}
 */
async function rawDispatch(request, options) {
  const { method, params } = /** @type {{method: string, params: {name?: string, taskId?: string}}} */ (request);
  const name = params.taskId ?? params.name;
  const response = await fetch(url, {
    method: "POST",
    signal: options?.signal,
    headers: {
      authorization,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": protocolVersion,
      "mcp-method": method,
      ...(name && { "mcp-name": name }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: crypto.randomUUID(), method, params }),
  });
  const { result, error } = await response.json();
  return error ? { kind: "error", error } : { kind: "result", result };
}

const client = new Client(clientInfo, { versionNegotiation: { mode: { pin: protocolVersion } } });
await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization } } }));
const session = createTaskSessionFromClient(client, {
  endpointId: "earshot",
  rawDispatch,
  v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities },
});

const failing = await session.callTool("start_job", { command: "cat README.md; exit 3" });
assert.equal(failing.kind, "task");
const result = resultFromTaskOutcome((await failing.settle()).outcome);
assert.equal(result.isError, true);
assert.match(JSON.stringify(result.structuredContent), /"exit_code":3.*A repository/);

const endless = await session.callTool("start_job", { command: "echo under way; sleep 600" });
for await (const event of endless.updates()) {
  if (event.type === "task" && event.task.statusMessage?.includes("under way")) break;
}
await endless.cancel();
assert.equal((await endless.result()).status, "cancelled");

await session.close();
await client.close();
