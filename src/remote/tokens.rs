//! Stores and renews the OAuth tokens of one remote server. The file is read for each request, so `login` and
//! `logout` take effect in a running process.

use std::fs::File;
use std::time::{Duration, SystemTime};

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use url::Url;

use crate::config::text_file::read_text;
use crate::fault::{Code, Result};
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};
use crate::{http_client, lock};

const VERSION: u32 = 1;
const MAX_LEN: usize = 1 << 20;
/// A token is renewed this many seconds before it expires, or after half its lifetime if that is later.
const RENEWAL_MARGIN_SECS: u64 = 30;
const LOCK_RETRY: Duration = Duration::from_millis(20);
/// How long to wait for the login's lock. The lock's holder makes a few HTTP requests, each with a time
/// limit.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3 * 60);

/// The contents of a login file. The type holds secrets, so it has no `Debug`.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    version: u32,
    /// A hash of the server's URL. If the entry is changed to another URL, the token is not sent there.
    resource: String,
    pub credentials: Option<StoredCredentials>,
    pub client_secret: Option<String>,
    /// The server's last `WWW-Authenticate`, which tells the next login what to ask for.
    pub challenge: Option<String>,
}

impl Login {
    /// Returns the access token, and whether it is about to expire.
    fn access(&self) -> Option<(String, bool)> {
        let credentials = self.credentials.as_ref()?;
        let token = json!(credentials.token_response);
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
        let life = token["expires_in"].as_u64().zip(credentials.token_received_at);
        let is_stale = life.is_some_and(|(life, since)| {
            now.saturating_sub(since) >= life - RENEWAL_MARGIN_SECS.min(life / 2)
        });
        Some((token["access_token"].as_str()?.to_owned(), is_stale))
    }
}

#[derive(Clone)]
pub struct Tokens {
    pub state: StateDir,
    pub id: ServerId,
    pub url: Url,
}

impl Tokens {
    fn resource(&self) -> String {
        hex::encode(Sha256::digest(self.url.as_str()))
    }

    pub fn load(&self) -> Result<Login> {
        let path = self.state.login(&self.id);
        let Some(text) = read_text(&path, MAX_LEN)? else { return Ok(Login::default()) };
        let login = serde_json::from_str(&text)
            .ok()
            .filter(|login: &Login| login.version == VERSION)
            .ok_or_else(|| {
                let hint =
                    format!("Run `chatloop-tools logout {0}`, then `chatloop-tools login {0}`.", self.id);
                let message = format!("{} is broken, or was written by a later version", path.display());
                Code::LoginRequired.fault(message, hint)
            })?;
        Ok(if login.resource == self.resource() { login } else { Login::default() })
    }

    pub fn save(&self, login: Login) -> Result<()> {
        let login = Login { version: VERSION, resource: self.resource(), ..login };
        state_dir::write_atomically(&self.state.login(&self.id), &(json::text(&login) + "\n"))
    }

    /// Takes the lock that guards renewal. Several processes may serve one entry, and a refresh token may be
    /// valid only once.
    fn try_lock(&self) -> Result<Option<File>> {
        lock::try_file(&self.state.login(&self.id).with_extension("lock"))
    }

    pub async fn lock(&self) -> Result<File> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while Instant::now() < deadline {
            match self.try_lock()? {
                Some(lock) => return Ok(lock),
                None => sleep(LOCK_RETRY).await,
            }
        }
        let message = format!("another process is stuck in renewing the login of {}", self.id);
        Err(Code::ToolUnavailable.fault(message, format!("Run `chatloop-tools restart {}`.", self.id)))
    }

    /// Stores the server's `WWW-Authenticate` header for the next `login`. A failure is harmless: without the
    /// header, `login` asks the server again.
    pub fn record_challenge(&self, challenge: &str) {
        if let (Ok(Some(_lock)), Ok(login)) = (self.try_lock(), self.load()) {
            let _ = self.save(Login { challenge: Some(challenge.to_owned()), ..login });
        }
    }

    pub async fn current(&self) -> Result<Option<String>> {
        match self.load()?.access() {
            Some((token, true)) => Ok(self.renew(token.clone()).await?.or(Some(token))),
            fresh => Ok(fresh.map(|(token, _)| token)),
        }
    }

    /// Returns a token to replace `stale`, or `None` if the user must log in again.
    pub async fn renew(&self, stale: String) -> Result<Option<String>> {
        // The refresh runs as its own task: if a cancelled call interrupted it, the new refresh token would
        // be lost.
        tokio::task::spawn_local(self.clone().refresh(stale)).await.expect("a panic ends the process")
    }

    async fn refresh(self, stale: String) -> Result<Option<String>> {
        let _lock = self.lock().await?;
        let mut login = self.load()?;
        let (Some((token, _)), Some(credentials)) = (login.access(), login.credentials.take()) else {
            return Ok(None);
        };
        if token != stale {
            return Ok(Some(token));
        }
        if json!(credentials.token_response)["refresh_token"].is_null() {
            return Ok(None);
        }
        let exchange = async {
            let (mut manager, store) = self.manager().await?;
            let mut client = OAuthClientConfig::new(&credentials.client_id, self.url.as_str());
            client.client_secret = login.client_secret.clone();
            store.save(credentials).await?;
            if !manager.initialize_from_store().await? {
                return Err(AuthError::AuthorizationRequired);
            }
            manager.configure_client(client)?;
            manager.refresh_token().await?;
            store.load().await
        };
        login.credentials = match exchange.await {
            Ok(credentials) => credentials,
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => return Ok(None),
            Err(error) => {
                let message =
                    format!("the login of {} could not be renewed: {}", self.id, self.describe(&error));
                let hint = format!("Repeat the call later, or run `chatloop-tools login {}`.", self.id);
                return Err(Code::ToolUnavailable.fault(message, hint));
            }
        };
        // `logout` does not take the lock. If it ran during the refresh, do not undo it.
        if self.load()?.credentials.is_none() {
            return Ok(None);
        }
        let token = login.access().map(|(token, _)| token);
        self.save(login).map(|()| token)
    }

    /// Returns rmcp's OAuth client, and the store into which that client puts the tokens that it receives.
    pub async fn manager(&self) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        http_client::install_crypto_provider();
        let mut manager = AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        Ok((manager, store))
    }

    /// Returns the text of `error` without the URL's path and query, which may hold a secret.
    pub fn describe(&self, error: &AuthError) -> String {
        let parts = [self.url.query(), Some(self.url.path())]
            .into_iter()
            .flatten()
            .filter(|part| part.len() > "/v1/mcp".len());
        parts.fold(error.to_string(), |text, part| text.replace(part, "…"))
    }
}
