//! The `login` command: OAuth with PKCE. The browser is redirected to a loopback port, or the user pastes the
//! address that it was redirected to.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, AuthorizationMetadata, CredentialStore,
    OAuthClientConfig,
};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use super::tokens::{Login, Tokens};
use crate::config::caller::Caller;
use crate::config::remote::Remote;
use crate::config::store;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::stderr::log;

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_SECRET: usize = 4096;

#[derive(clap::Args)]
pub struct Options {
    /// Only print the address that is to be opened
    #[arg(long)]
    no_browser: bool,
    /// The port on loopback that the browser comes back to [default: any]
    #[arg(long, value_name = "N", default_value_t, hide_default_value = true)]
    port: u16,
    /// A scope to ask for, beside those that the server names
    #[arg(long, value_name = "S")]
    scope: Vec<String>,
    /// A client that you have registered, for a server that registers none by itself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// A file with that client's secret
    #[arg(long, value_name = "F", requires = "client_id")]
    client_secret_file: Option<PathBuf>,
    /// A client metadata document that you host, for a server that takes one as the client's id
    #[arg(long, value_name = "URL", conflicts_with = "client_id")]
    client_metadata_url: Option<String>,
}

/// Gets tokens for a remote server, and stores them.
pub async fn login(state: &StateDir, id: &ServerId, options: Options) -> Result<()> {
    let remote = Remote::resolve(id, &store::load(state, id)?, &Caller::this_process(), &mut Vec::new())?;
    let local = || {
        Code::InvalidArgument
            .fault(format!("{id} is no remote server"), "Give a local one its keys in `env`.")
    };
    let tokens = Tokens { state: state.clone(), id: id.clone(), url: remote.ok_or_else(local)?.url };
    let failed = |error: AuthError| {
        let hint = match error {
            AuthError::RegistrationFailed(_) => {
                "Register a client with the provider, and give its --client-id and --port."
            }
            _ => "Check that the server uses OAuth. One that takes a fixed key needs `headers` instead.",
        };
        Code::LoginFailed.fault(format!("the login to {id} failed: {}", tokens.describe(&error)), hint)
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = listener.map_err(|error| {
        Code::IoError.fault(format!("cannot listen on loopback: {error}"), "Choose another --port.")
    })?;
    let redirect = format!("http://{address}/callback");
    let previous = tokens.load()?;

    let (mut manager, store) = tokens.manager().await.map_err(failed)?;
    let metadata = manager
        .resolve_metadata_from_challenge(previous.challenge.as_deref())
        .await
        .map_err(failed)?
        .metadata;
    manager.set_metadata(metadata.clone());
    // Request the scopes already granted as well, so that asking for a new scope loses none.
    let mut scopes = previous.credentials.map(|credentials| credentials.granted_scopes).unwrap_or_default();
    for scope in manager.select_initial_scopes(&[]).await.into_iter().chain(options.scope.clone()) {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let client = match options.known_client(&metadata, &redirect)? {
        Some(client) => client,
        None => manager.register_client("chatloop-tools", &redirect, &scopes).await.map_err(failed)?,
    };
    let client_secret = client.client_secret.clone();
    manager.configure_client(client).map_err(failed)?;
    let page = manager.get_authorization_url(&scopes).await.map_err(failed)?;

    let callback_url = authorize_in_browser(&page, listener, &redirect, &options).await?;
    exchange(&manager, &callback_url).await.map_err(failed)?;
    let _lock = tokens.lock().await?;
    let mut login = Login::default();
    login.credentials = store.load().await.map_err(failed)?;
    login.client_secret = client_secret;
    tokens.save(login)
}

impl Options {
    fn known_client(
        &self,
        metadata: &AuthorizationMetadata,
        redirect: &str,
    ) -> Result<Option<OAuthClientConfig>> {
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported") == Some(&true.into());
        let id = self.client_id.as_ref().or(self.client_metadata_url.as_ref().filter(|_| takes_documents));
        let Some(mut client) = id.map(|id| OAuthClientConfig::new(id, redirect)) else { return Ok(None) };
        if let Some(path) = &self.client_secret_file {
            let secret = read_text(path, MAX_SECRET)?
                .ok_or_else(|| Fault::io("read", path, "there is no such file"))?;
            client.client_secret = Some(secret.trim().to_owned());
        }
        Ok(Some(client))
    }
}

/// Sends the user to the authorization page, and returns the URL to which their browser is redirected.
async fn authorize_in_browser(
    page: &str,
    listener: TcpListener,
    redirect: &str,
    options: &Options,
) -> Result<Url> {
    let unsafe_page =
        || Code::LoginFailed.fault("the server's login page is no web address", "Tell its operators.");
    let page = Url::parse(page)
        .ok()
        .filter(|page| matches!(page.scheme(), "https" | "http"))
        .ok_or_else(unsafe_page)?;
    log(format!("Open this address to log in:\n{page}"));
    log("If the browser is on another machine, paste here the address at which it ends up.");
    if !options.no_browser {
        let _ = open::that_detached(page.as_str());
    }
    let (sender, mut candidates) = mpsc::channel(1);
    let pasted = sender.clone();
    let redirect = redirect.to_owned();
    let callback = get(async move |RawQuery(query): RawQuery| {
        let _ = sender.send(format!("{redirect}?{}", query.unwrap_or_default())).await;
        "chatloop-tools has the answer. You can close this tab.\n"
    });
    tokio::spawn(axum::serve(listener, Router::new().route("/callback", callback)).into_future());
    tokio::spawn(async move {
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Ok(Some(line)) = lines.next_line().await
            && pasted.send(line).await.is_ok()
        {}
    });
    let state_of =
        |url: &Url| url.query_pairs().find(|(key, _)| key == "state").map(|(_, state)| state.into_owned());
    let matching = async {
        while let Some(candidate) = candidates.recv().await {
            match Url::parse(candidate.trim()).ok().filter(|candidate| state_of(candidate) == state_of(&page))
            {
                Some(candidate) => return Some(candidate),
                None => log("That is not the answer to this login; still waiting."),
            }
        }
        None
    };
    let late = || {
        Code::Timeout
            .fault(format!("nobody logged in within {} minutes", TIMEOUT.as_secs() / 60), "Try again.")
    };
    tokio::time::timeout(TIMEOUT, matching).await.ok().flatten().ok_or_else(late)
}

async fn exchange(manager: &AuthorizationManager, callback_url: &Url) -> Result<(), AuthError> {
    if let Some((_, error)) = callback_url.query_pairs().find(|(key, _)| key == "error") {
        return Err(AuthError::AuthorizationFailed(error.into()));
    }
    let callback = AuthorizationCallback::from_redirect_url(callback_url.as_str())?;
    manager
        .exchange_code_for_token_with_issuer(&callback.code, &callback.csrf_token, callback.issuer.as_deref())
        .await
        .map(drop)
}
