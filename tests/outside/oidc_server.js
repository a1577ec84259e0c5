// A server on the TypeScript SDK whose tokens come from oidc-provider, on another port. The user consents to
// everything. Arguments: the seconds that an access token lasts, and a JSON array of clients to register, in which
// `key` names a PEM file. Prints the server's port. A test steers it through the paths under /control.
import { createPublicKey } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { URL } from "node:url";

import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider from "oidc-provider";

async function listening() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

const [[providerServer, issuer], [mcpServer, origin]] = [await listening(), await listening()];
const [lifetime, clients] = process.argv.slice(2).map((argument) => JSON.parse(argument));
const resource = `${origin}/mcp`;
const withKey = ({ key, ...client }) =>
  key ? { ...client, jwks: { keys: [{ ...createPublicKey(readFileSync(key)).export({ format: "jwk" }), kid: key }] } } : client;

const provider = new Provider(issuer, {
  clients: clients.map(withKey),
  scopes: ["openid", "offline_access", "read", "write"],
  enabledJWA: { clientAuthSigningAlgValues: ["ES256", "ES384", "RS256", "EdDSA"] },
  rotateRefreshToken: true,
  ttl: { AccessToken: lifetime, ClientCredentials: lifetime },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ scope: "read write", audience }) },
  },
});

/** The grant type of each token request that has succeeded, the access tokens, and those that count as revoked. */
const [grants, issued, revoked] = [[], [], new Set()];
/** Set while the answers to token requests are held back. */
let held;
provider.use(async (context, next) => {
  if (context.path.startsWith("/interaction/")) return context.redirect(await consent(context));
  await next();
  if (context.path !== "/token" || context.status !== 200) return;
  grants.push(context.oidc.params.grant_type);
  issued.push(context.body.access_token);
  await held?.promise;
});

async function consent({ req, res }) {
  const { params } = await provider.interactionDetails(req, res);
  const grant = new provider.Grant({ accountId: "user", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  return provider.interactionResult(req, res, { login: { accountId: "user" }, consent: { grantId: await grant.save() } });
}

async function verifyAccessToken(token) {
  const found = (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token));
  if (found?.aud !== resource || revoked.has(token)) throw new InvalidTokenError("The token is not valid");
  return { token, clientId: found.clientId, scopes: found.scope.split(" "), expiresAt: found.exp };
}

const app = createMcpExpressApp();
const controls = {
  grants: () => {},
  revoke: () => issued.forEach((token) => revoked.add(token)),
  hold: () => (held = Promise.withResolvers()),
  release: () => held.resolve(),
};
app.get("/control/:name", (request, response) => {
  controls[request.params.name]();
  response.json(grants);
});

// No well-known path has the metadata, and a GET is not challenged: only the answer to a POST names it.
const resourceMetadataUrl = `${origin}/metadata`;
app.get("/metadata", (_, response) => response.json({ resource, authorization_servers: [issuer] }));
const authorize = (request, ...rest) => {
  const requiredScopes = [request.body.params?.name === "write" ? "write" : "read"];
  return requireBearerAuth({ verifier: { verifyAccessToken }, requiredScopes, resourceMetadataUrl })(request, ...rest);
};
app.post("/mcp", authorize, async (request, response) => {
  const [server, transport] = [new McpServer({ name: "protected", version: "1" }), new StreamableHTTPServerTransport({})];
  for (const name of ["read", "write"]) {
    server.registerTool(name, {}, ({ authInfo }) => ({ content: [{ type: "text", text: `${name} as ${authInfo.clientId}` }] }));
  }
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
});

providerServer.on("request", provider.callback());
mcpServer.on("request", app);
console.log(new URL(origin).port);
// The provider prints advice to a pipe that nobody reads any more.
console.info = console.warn = () => {};
