// Uses the tools with the official client of revision 2025-11-25, over HTTP and over stdio.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, binary] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ (process.env);

for (const transport of [
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization: `Bearer ${env.EARSHOT_TOKEN}` } } }),
  new StdioClientTransport({ command: binary, args: ["mcp"], env }),
]) {
  const client = new Client({ name: "earlier-client", version: "1" });
  await client.connect(transport);
  await client.ping();
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "start_worker"));

  /** @type {(name: string, args: Record<string, unknown>) => Promise<Record<string, unknown>>} */
  const call = async (name, args) => {
    const result = await client.callTool({ name, arguments: args });
    assert.ok(!result.isError, JSON.stringify(result));
    return /** @type {Record<string, unknown>} */ (result.structuredContent);
  };

  const { job_id } = await call("start_job", { command: "echo $((6 * 7))" });
  assert.equal((await call("get_job_status", { job_id, wait_seconds: 50 })).status, "done");
  assert.equal((await call("get_job_result", { job_id })).output, "42\n");
  assert.match(JSON.stringify(await call("recall", { id: job_id })), /42/);

  const endless = { job_id: (await call("start_job", { command: "sleep 600" })).job_id };
  await call("stop_job", endless);
  assert.equal((await call("get_job_status", { ...endless, wait_seconds: 50 })).reason, "cancelled");
  await client.close();
}
