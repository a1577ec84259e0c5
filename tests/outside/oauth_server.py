"""A server on the Python SDK that is its own OAuth provider, on the port in its argument.

The user consents to everything. The tool `revoke` ends all access tokens, and a refresh token works once.
"""

import secrets
import sys
import time

from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

clients, codes, access_tokens, refresh_tokens = {}, {}, {}, {}


def issue(grant):
    shared = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
    access, refresh = secrets.token_hex(), secrets.token_hex()
    access_tokens[access] = AccessToken(token=access, **shared)
    refresh_tokens[refresh] = RefreshToken(token=refresh, **shared)
    return OAuthToken(access_token=access, refresh_token=refresh)


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client_info):
        clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state"})
        codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=time.time() + 300, **asked)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return issue(codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return refresh_tokens.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return issue(refresh_tokens.pop(refresh_token.token))

    async def load_access_token(self, token):
        return access_tokens.get(token)


port = int(sys.argv[1])
auth = AuthSettings(
    issuer_url=f"http://127.0.0.1:{port}",
    resource_server_url=f"http://127.0.0.1:{port}/mcp",
    required_scopes=["user"],
    validate_token_resource=True,
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("python", auth_server_provider=Provider(), auth=auth)


@server.tool()
def revoke() -> str:
    access_tokens.clear()
    return "revoked"


server.run("streamable-http", port=port)
