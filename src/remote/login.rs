//! The `login` command: chooses the client, the grant and the scopes from its flags and from the previous login,
//! and stores the tokens.

use std::path::PathBuf;

use reqwest::header::AUTHORIZATION;
use url::Url;

use super::http::Http;
use super::oauth::browser::{Browser, DEFAULT_REDIRECT, OFFLINE_ACCESS};
use super::oauth::client::Client;
use super::oauth::discovery::discover;
use super::oauth::grant::{self, Denial, Grant};
use super::oauth::provider::Provider;
use super::oauth::registration::register;
use super::oauth::store::{Audience, Login, Store, keyring_item, new_item};
use crate::config::caller::Caller;
use crate::config::remote::Remote;
use crate::config::store;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::loopback::is_loopback;
use crate::secret_store::{self, StoreKind};
use crate::secrets::Secrets;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const MAX_SECRET: usize = 16 << 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("proof").args(["client_secret_file", "private_key_file"]))]
pub struct Options {
    /// Only print the address that is to be opened
    #[arg(long)]
    no_browser: bool,
    /// The port on loopback that the browser comes back to [default: any]
    #[arg(long, value_name = "N", default_value_t, hide_default_value = true)]
    port: u16,
    /// The whole address that the browser comes back to, such as http://localhost:8090/callback
    #[arg(long, value_name = "URL", conflicts_with = "port", value_parser = loopback_url)]
    redirect_uri: Option<Url>,
    /// A scope to ask for, beside those that the server names
    #[arg(long, value_name = "S")]
    scope: Vec<String>,
    /// A client that you have registered, for a server that registers none by itself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// A file with that client's secret
    #[arg(long, value_name = "F", requires = "client_id")]
    client_secret_file: Option<PathBuf>,
    /// A PEM file with that client's private key, in place of a secret
    #[arg(long, value_name = "F", requires = "client_id")]
    private_key_file: Option<PathBuf>,
    /// The id under which the provider knows that key
    #[arg(long, value_name = "KID", requires = "private_key_file")]
    key_id: Option<String>,
    /// Log in as that client itself, with no browser and no person
    #[arg(long, requires = "proof", conflicts_with_all = ["port", "redirect_uri"])]
    client_credentials: bool,
    /// A client metadata document that you host, for a server that takes one as the client's id
    #[arg(long, value_name = "URL", conflicts_with = "client_id")]
    client_metadata_url: Option<String>,
    /// Where the tokens are kept [default: where they were last time, or else a file]
    #[arg(long)]
    store: Option<StoreKind>,
}

/// Gets tokens for a remote server, and stores them.
pub async fn login(state: &StateDir, id: &ServerId, options: Options) -> Result<()> {
    let entry = store::load(state, id)?;
    let local = || {
        let message = format!("{id} is no remote server");
        Code::InvalidArgument.fault(message, "Give a local one its keys in `env`.")
    };
    entry.url.as_ref().ok_or_else(local)?;
    // The provider is reached as the bridge will reach it: through the entry's proxy, with its certificates.
    let environment = secret_store::environment(state, id, entry).await?;
    let variable = |name: &str| environment.variables.get(name).cloned();
    let mut http = Http::new(id.clone(), Remote::passed(variable).ok_or_else(local)?, variable)?;
    http.headers.remove(AUTHORIZATION);
    let store = Store::new(state.clone(), id.clone(), &http.url);
    // A keyring that cannot be used is found before a person is sent to a login page.
    if options.store == Some(StoreKind::Keyring) {
        new_item(state, id).get(&Caller::this_process().env).await.map_err(secret_store::offer_file_store)?;
    }
    let login = obtain(&http, &store, &options).await;
    let login = login.map_err(|fault| Secrets::new(&environment.secrets).redact_fault(fault));
    let login = login.map_err(|fault| match fault.code {
        Code::LoginFailed => {
            Fault { message: format!("the login to {id} failed: {}", fault.message), ..fault }
        }
        _ => fault,
    })?;
    store.save(&login, options.store).await
}

/// Awaits `command`, which may delete the server's login, and then deletes what the keyring has of a deleted one. The
/// supervisor cannot, since it has no way to the user's keyring.
pub async fn forgetting<T>(state: &StateDir, id: &ServerId, command: impl Future<Output = T>) -> Result<T> {
    let item = keyring_item(state, id);
    let outcome = command.await;
    if let Some(item) = item.filter(|_| !state.login(id).exists()) {
        item.delete(&Caller::this_process().env).await.map_err(|fault| Fault {
            message: format!(
                "the login of {id} is no longer used, but its tokens stay, since {}",
                fault.message
            ),
            hint: format!("Delete `login {id}` with the keyring's own program."),
            ..fault
        })?;
    }
    Ok(outcome)
}

async fn obtain(http: &Http, store: &Store, options: &Options) -> Result<Login> {
    let previous = match store.load().await {
        // The user may be moving away from a keyring that no longer works.
        Err(fault) if fault.code == Code::KeyringUnavailable && options.store == Some(StoreKind::File) => {
            None
        }
        previous => previous?,
    };
    let mut found = discover(http, store.challenge()).await?;
    let previous = previous.filter(|login| login.belongs_to(&found.provider));
    let known = options.known_client(previous.as_ref(), &found.provider)?;
    let acts_for_itself = known.as_ref().is_some_and(|client| client.acts_for_itself);

    // The scopes already granted are requested as well, so that asking for a new scope loses none.
    let granted = previous.as_ref().filter(|login| login.client.acts_for_itself == acts_for_itself);
    let mut scopes = granted.map(|login| login.credentials.granted_scopes.clone()).unwrap_or_default();
    scopes.extend(found.scopes.iter().chain(&options.scope).cloned());
    if !scopes.is_empty() && !acts_for_itself {
        scopes.extend(found.provider.scopes.iter().find(|scope| *scope == OFFLINE_ACCESS).cloned());
    }
    found.scopes.clear();
    for scope in scopes {
        if !found.scopes.contains(&scope) {
            found.scopes.push(scope);
        }
    }

    let finish = async |mut client: Client, grant: Grant<'_>| {
        client.expect_methods(&found.provider.auth_methods);
        let mut login = Login::new(client, &found.provider, found.scopes.clone());
        let token_endpoint = found.provider.token_endpoint.clone();
        let audience = Audience { token_endpoint, resource: found.resource.clone() };
        grant::obtain(http, &mut login, audience, grant).await.map_err(Denial::fault).map(|()| login)
    };
    if let Some(client) = known.clone().filter(|_| acts_for_itself) {
        return finish(client, Grant::ClientCredentials).await;
    }
    let redirect_uri = options.redirect(known.as_ref().and_then(|client| client.redirect_uri.clone()));
    let mut browser = Browser::listen_at(redirect_uri.clone()).await?;
    let client = match known {
        Some(client) => client,
        None => register(http, &found.provider, &browser.redirect, &found.scopes).await?,
    };
    let code = browser.authorize(&found, &client.id, !options.no_browser).await?;
    let grant = Grant::Code { code: &code, verifier: &browser.verifier, redirect: &browser.redirect };
    finish(Client { redirect_uri: Some(redirect_uri), ..client }, grant).await
}

impl Options {
    /// The client that the flags name, or else the one that the user gave last time. `None` if one is to be
    /// registered: a provider may have forgotten the last that it registered, and then shows only an error page.
    fn known_client(&self, previous: Option<&Login>, provider: &Provider) -> Result<Option<Client>> {
        let previous = previous.map(|login| login.client.clone());
        let document = self.client_metadata_url.as_ref().filter(|_| provider.takes_metadata_documents);
        let Some(id) = self.client_id.as_ref().or(document) else {
            let is_only_choice = provider.registration_endpoint.is_none();
            return Ok(previous.filter(|client| client.is_preregistered.unwrap_or(is_only_choice)));
        };
        let mut client = previous.filter(|client| client.id == *id).unwrap_or_default();
        if self.client_secret_file.is_some() || self.private_key_file.is_some() {
            client.secret = read_secret(&self.client_secret_file)?;
            client.private_key = read_secret(&self.private_key_file)?;
            client.key_id.clone_from(&self.key_id);
        }
        let acts_for_itself = self.client_credentials;
        Ok(Some(Client { id: id.clone(), is_preregistered: Some(true), acts_for_itself, ..client }))
    }

    fn redirect(&self, previous: Option<Url>) -> Url {
        let usual = || DEFAULT_REDIRECT.parse().expect("it is a URL");
        let mut redirect = self.redirect_uri.clone().or(previous).unwrap_or_else(usual);
        if self.port != 0 {
            let _ = redirect.set_port(Some(self.port));
        }
        redirect
    }
}

/// An empty file is no secret.
fn read_secret(path: &Option<PathBuf>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    let text =
        read_text(path, MAX_SECRET)?.ok_or_else(|| Fault::io("read", path, "there is no such file"))?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

fn loopback_url(text: &str) -> Result<Url, &'static str> {
    let is_local = |url: &Url| url.scheme() == "http" && url.host().is_some_and(|host| is_loopback(&host));
    Url::parse(text).ok().filter(is_local).ok_or("it must begin with http://localhost or http://127.0.0.1")
}
