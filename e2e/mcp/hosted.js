// A hosted MCP server, whose authorization server is that of the official SDK. The SDK
// leaves storage to its user: here a refresh token works once, and its reuse ends every token.
// It prints its address, and takes the one that clients use as an argument if that is another.
// POST /control changes `state`, and answers with it.
import { randomUUID } from "node:crypto";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const app = createMcpExpressApp();
const listener = await new Promise((resolve) => {
  const started = app.listen(0, "127.0.0.1", () => resolve(started));
});
const own = `http://127.0.0.1:${listener.address().port}`;
const home = new URL(process.argv[2] ?? own);
const address = new URL("/mcp", home);

/** @returns {string[]} */
const none = () => [];
const state = { issued: none(), access: none(), refresh: none(), renewals: 0, reused: 0, strays: 0, down: false, hold: false };

function issue() {
  const tokens = { access_token: randomUUID(), refresh_token: randomUUID(), token_type: "bearer", expires_in: 3600 };
  state.issued.push(tokens.access_token, tokens.refresh_token);
  state.access.push(tokens.access_token);
  state.refresh.push(tokens.refresh_token);
  return tokens;
}

const demo = new DemoInMemoryAuthProvider((resource) => resource?.href === address.href);
/** @type {import("@modelcontextprotocol/sdk/server/auth/provider.js").OAuthServerProvider} */
const provider = {
  clientsStore: demo.clientsStore,
  authorize: demo.authorize.bind(demo),
  challengeForAuthorizationCode: demo.challengeForAuthorizationCode.bind(demo),
  async exchangeAuthorizationCode(client, code, _verifier, _redirect, resource) {
    const { scope } = await demo.exchangeAuthorizationCode(client, code);
    if (scope !== "notes" || resource?.href !== address.href) throw new InvalidGrantError("wrong scope or resource");
    return issue();
  },
  async exchangeRefreshToken(_client, token, _scopes, resource) {
    if (!state.refresh.includes(token) || resource?.href !== address.href) {
      Object.assign(state, { access: [], refresh: [], reused: state.reused + 1 });
      throw new InvalidGrantError("this token is spent");
    }
    Object.assign(state, { refresh: state.refresh.filter((other) => other !== token), renewals: state.renewals + 1 });
    while (state.hold) await new Promise((resolve) => app.once("control", resolve));
    return issue();
  },
  async verifyAccessToken(token) {
    if (!state.access.includes(token)) throw new InvalidTokenError("this token has ended");
    return { token, clientId: "any", scopes: ["notes"], expiresAt: Date.now() / 1000 + 60 };
  },
  async revokeToken(_client, { token }) {
    state.access = state.access.filter((other) => other !== token);
    state.refresh = state.refresh.filter((other) => other !== token);
  },
};

/** @param {(req: any, res: any, next: () => void) => unknown} handler */
const route = (handler) => handler;

app.post("/control", route((req, res) => res.json(Object.assign(state, req.body)) && app.emit("control")));
app.use("/token", route((_req, res, next) => (state.down ? res.status(503).send("<h1>Back soon</h1>") : next())));
app.use(mcpAuthRouter({ provider, issuerUrl: home, resourceServerUrl: address, scopesSupported: ["notes"] }));
app.post("/other", route((req, res) => {
  state.strays += req.headers.authorization ? 1 : 0;
  res.sendStatus(401);
}));
const guard = requireBearerAuth({ verifier: provider, resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(address) });
app.post("/mcp", guard, route(async (req, res) => {
  const server = new McpServer({ name: "hosted", version: "1" });
  server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: `You are in, by ${req.auth.token}.` }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(req, res, req.body);
}));
console.log(own);
