//! The files of one remote server's login. The file with the tokens is read for each request, so `login` and
//! `logout` take effect in a running process. For a login in the keyring, that file only points to it.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::challenge::Challenge;
use super::client::Client;
use super::provider::Provider;
use crate::config::caller::Caller;
use crate::config::text_file::read_text;
use crate::fault::{Code, Result};
use crate::mcp::json;
use crate::random;
use crate::secret_store::StoreKind;
use crate::secret_store::keyring::Item;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};
use crate::{lock, login_lock};

const VERSION: u32 = 1;
const MAX_LEN: usize = 1 << 20;
/// How long to wait for the lock on renewal. Its holder makes a few HTTP requests, each with a time limit.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3 * 60);

/// The types of a login hold secrets, so they have no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub credentials: Credentials,
    #[serde(flatten)]
    pub client: Client,
    /// `None` in a file that does not say. The provider is then discovered again.
    pub audience: Option<Audience>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Credentials {
    client_id: String,
    pub token_response: Option<Token>,
    pub granted_scopes: Vec<String>,
    /// In seconds since the epoch.
    pub token_received_at: Option<u64>,
    /// The provider's [name](Provider::name).
    pub issuer: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub access_token: String,
    pub token_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
}

/// Where tokens are requested, and for what.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Audience {
    pub token_endpoint: Url,
    pub resource: String,
}

impl Login {
    /// A login that has no tokens yet.
    pub fn new(client: Client, provider: &Provider, scopes: Vec<String>) -> Self {
        let (client_id, issuer) = (client.id.clone(), Some(provider.name().to_owned()));
        let credentials = Credentials { client_id, granted_scopes: scopes, issuer, ..Credentials::default() };
        Self { credentials, client, audience: None }
    }

    pub fn access_token(&self) -> Option<&str> {
        self.credentials.token_response.as_ref().map(|token| token.access_token.as_str())
    }

    /// Whether this login's secrets may be sent to `provider`.
    pub fn belongs_to(&self, provider: &Provider) -> bool {
        let name = provider.name().trim_end_matches('/');
        let endpoint = &provider.token_endpoint;
        let is_genuine = match &self.audience {
            Some(audience) => audience.token_endpoint == *endpoint,
            None => {
                provider.is_vouched_for || Url::parse(name).is_ok_and(|it| it.origin() == endpoint.origin())
            }
        };
        is_genuine && self.credentials.issuer.as_ref().is_some_and(|it| it.trim_end_matches('/') == name)
    }
}

/// Release 0.5.0 keeps the server's last `WWW-Authenticate` in the login's file.
#[derive(Deserialize)]
struct OldChallenge {
    challenge: String,
}

/// The contents of either file.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    /// A hash of the server's URL. If the entry is changed to another URL, the token is not sent there.
    resource: String,
    #[serde(flatten)]
    contents: Option<T>,
}

/// What the file has for a login in the keyring.
#[derive(Serialize, Deserialize)]
struct Pointer {
    keyring: Item,
    /// New with each write, so that a process asks the keyring only after a change.
    revision: String,
}

#[derive(Clone)]
pub struct Store {
    state: StateDir,
    id: ServerId,
    resource: String,
    /// The revision that was last read from the keyring, and its text.
    cache: Rc<RefCell<Option<(String, String)>>>,
}

impl Store {
    pub fn new(state: StateDir, id: ServerId, url: &Url) -> Self {
        Self { state, id, resource: hex::encode(Sha256::digest(url.as_str())), cache: Rc::default() }
    }

    pub async fn load(&self) -> Result<Option<Login>> {
        let path = self.state.login(&self.id);
        let Some(file) = read_text(&path, MAX_LEN)? else { return Ok(None) };
        let mut login: Option<Login> = match self.parse(&path, &file)? {
            Some(pointer) => {
                self.read_keyring(pointer).await?.and_then(|text| serde_json::from_str(&text).ok())
            }
            None => self.parse(&path, &file)?,
        };
        if let Some(login) = &mut login {
            login.client.id.clone_from(&login.credentials.client_id);
        }
        Ok(login)
    }

    async fn read_keyring(&self, Pointer { keyring, revision }: Pointer) -> Result<Option<String>> {
        if let Some((_, text)) = self.cache.borrow().as_ref().filter(|(known, _)| *known == revision) {
            return Ok(Some(text.clone()));
        }
        let text = keyring.get(&Caller::this_process().env).await?;
        self.cache.replace(text.clone().map(|text| (revision, text)));
        Ok(text)
    }

    /// Stores a new login, which has met the server's last challenge. By default it takes the place of the last one.
    pub async fn save(&self, login: &Login, kind: Option<StoreKind>) -> Result<()> {
        let _renewal = self.lock_renewal().await?;
        let old_item = keyring_item(&self.state, &self.id);
        let item = match kind {
            None => old_item.clone(),
            Some(StoreKind::File) => None,
            Some(StoreKind::Keyring) => old_item.clone().or_else(|| Some(new_item(&self.state, &self.id))),
        };
        self.write_login(login, item.clone()).await?;
        if let (Some(old_item), None) = (old_item, item) {
            old_item.delete(&Caller::this_process().env).await?;
        }
        state_dir::remove(&self.state.challenge(&self.id))
    }

    /// Stores a changed login, unless `logout` has deleted the one that it was made from. Returns whether it did.
    pub async fn update(&self, login: &Login) -> Result<bool> {
        let _logout = login_lock::take(&self.state, &self.id).await?;
        let exists = self.load().await?.is_some();
        if exists {
            self.write_login(login, keyring_item(&self.state, &self.id)).await?;
        }
        Ok(exists)
    }

    async fn write_login(&self, login: &Login, item: Option<Item>) -> Result<()> {
        let path = self.state.login(&self.id);
        let Some(keyring) = item else { return self.write(path, login) };
        keyring.set(&json::text(login), &Caller::this_process().env).await?;
        self.write(path, &Pointer { keyring, revision: random::id() })
    }

    /// Takes the lock that guards renewal. Several processes may serve one entry, and a refresh token may be
    /// valid only once.
    pub async fn lock_renewal(&self) -> Result<File> {
        let path = self.state.login(&self.id).with_extension("lock");
        login_lock::within(LOCK_TIMEOUT, &self.id, || lock::try_file(&path)).await
    }

    /// What the server has last asked for, which tells the next login what to request.
    pub fn challenge(&self) -> Challenge {
        let in_login = || self.read::<OldChallenge>(self.state.login(&self.id)).ok().flatten();
        let recorded = self.read(self.state.challenge(&self.id)).ok().flatten();
        recorded.or_else(|| in_login().map(|old| Challenge::parse(&old.challenge))).unwrap_or_default()
    }

    /// The challenge has a file of its own, so that recording it never brings a deleted login back. A failure is
    /// harmless: without the challenge, `login` asks the server again.
    pub fn record_challenge(&self, challenge: Challenge) {
        let earlier = self.challenge();
        // The scopes that a call lacks are kept until a login has asked for them.
        let is_news = challenge.lacks_scope || earlier.scopes.is_empty();
        let scopes = if is_news { challenge.scopes } else { Vec::new() };
        let merged = Challenge { scopes, lacks_scope: false, ..challenge }.with(earlier.clone());
        if merged != earlier {
            let _ = self.write(self.state.challenge(&self.id), &merged);
        }
    }

    fn read<T: for<'de> Deserialize<'de>>(&self, path: PathBuf) -> Result<Option<T>> {
        read_text(&path, MAX_LEN)?.map_or(Ok(None), |text| self.parse(&path, &text))
    }

    fn parse<T: for<'de> Deserialize<'de>>(&self, path: &Path, text: &str) -> Result<Option<T>> {
        let stored = serde_json::from_str(text).ok().filter(|it: &Stored<T>| it.version == VERSION);
        let stored = stored.ok_or_else(|| {
            let hint = format!("Run `chatloop-tools logout {0}`, then `chatloop-tools login {0}`.", self.id);
            let message = format!("{} is broken, or was written by a later version", path.display());
            Code::LoginRequired.fault(message, hint)
        })?;
        Ok(stored.contents.filter(|_| stored.resource == self.resource))
    }

    fn write(&self, path: PathBuf, contents: &impl Serialize) -> Result<()> {
        let stored = Stored { version: VERSION, resource: self.resource.clone(), contents: Some(contents) };
        state_dir::write_atomically(&path, &(json::text(&stored) + "\n"))
    }
}

/// Where the keyring has the server's login, whichever URL that is for.
pub fn keyring_item(state: &StateDir, id: &ServerId) -> Option<Item> {
    let text = read_text(&state.login(id), MAX_LEN).ok()??;
    Some(serde_json::from_str::<Pointer>(&text).ok()?.keyring)
}

/// No secret's name has a space.
pub fn new_item(state: &StateDir, id: &ServerId) -> Item {
    Item::new(state, &format!("login {id}"))
}
