//! Gets an authorization code from the user's browser, with PKCE. The browser is redirected to a loopback port, or
//! the user pastes the address that it was redirected to.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::{Host, Url};

use super::discovery::Discovered;
use crate::fault::{Code, Result};
use crate::random;
use crate::stderr::log;

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The redirect URI of a user who has chosen none. Port 0 stands for any free one.
pub const DEFAULT_REDIRECT: &str = "http://127.0.0.1:0/callback";
/// The scope by which an OpenID provider is asked for a refresh token.
pub const OFFLINE_ACCESS: &str = "offline_access";

pub struct Browser {
    /// The redirect URI, with the port that is listened on.
    pub redirect: Url,
    /// The secret of PKCE, which the request for tokens must show.
    pub verifier: String,
    listeners: Vec<TcpListener>,
}

impl Browser {
    pub async fn listen_at(mut redirect: Url) -> Result<Self> {
        let failed = |error| {
            let hint = "End the program that has the port, or choose another with --port.";
            Code::IoError.fault(format!("cannot listen on loopback: {error}"), hint)
        };
        let address: IpAddr = match redirect.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let port = redirect.port_or_known_default().unwrap_or_default();
        let listener = TcpListener::bind((address, port)).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        let _ = redirect.set_port(Some(port));
        let mut listeners = vec![listener];
        if redirect.domain().is_some() {
            // A browser may take `localhost` for either address.
            listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await);
        }
        Ok(Self { redirect, verifier: random::token(), listeners })
    }

    /// Sends the user to the provider's login page, and returns the code that comes back.
    pub async fn authorize(
        &mut self,
        Discovered { provider, resource, scopes }: &Discovered,
        client_id: &str,
        opens_browser: bool,
    ) -> Result<String> {
        let (mut page, state) = (provider.login_page()?, random::token());
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", self.redirect.as_str()),
            ("state", &state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier))),
            ("code_challenge_method", "S256"),
            ("resource", resource),
        ]);
        if !scopes.is_empty() {
            page.query_pairs_mut().append_pair("scope", &scopes.join(" "));
        }
        if scopes.iter().any(|scope| scope == OFFLINE_ACCESS) {
            // OpenID Connect has a provider ignore that scope otherwise.
            page.query_pairs_mut().append_pair("prompt", "consent");
        }
        log(format!("Open this address to log in:\n{page}"));
        log("If the browser is on another machine, paste here the address at which it ends up.");
        if opens_browser {
            let _ = open::that_detached(page.as_str());
        }
        let answer = tokio::time::timeout(TIMEOUT, self.await_answer(&state)).await.ok().flatten();
        let mut answer = answer.ok_or_else(|| {
            let message = format!("nobody logged in within {} minutes", TIMEOUT.as_secs() / 60);
            Code::Timeout.fault(message, "Try again.")
        })?;
        // An error is checked too, since its words would be another provider's.
        provider.check_iss(answer.get("iss").map(String::as_str))?;
        let code = answer.remove("code").filter(|_| !answer.contains_key("error"));
        code.ok_or_else(|| {
            let said = ["error", "error_description"].iter().filter_map(|name| answer.remove(*name));
            let message = format!("its provider gave no code: {:.300}", Vec::from_iter(said).join(", "));
            Code::LoginFailed.fault(message, "Try again and allow the access, or check the scopes.")
        })
    }

    /// Returns the query of the first redirect, or pasted address, that has this `state`.
    async fn await_answer(&mut self, state: &str) -> Option<HashMap<String, String>> {
        let (sender, mut candidates) = mpsc::channel(1);
        let (pasted, redirect) = (sender.clone(), self.redirect.clone());
        let callback = Router::new().fallback(async move |uri: Uri| {
            if uri.path() != redirect.path() {
                return (StatusCode::NOT_FOUND, "");
            }
            let _ = sender.send(format!("http://localhost{uri}")).await;
            (StatusCode::OK, "chatloop-tools has the answer. You can close this tab.\n")
        });
        for listener in self.listeners.drain(..) {
            tokio::spawn(axum::serve(listener, callback.clone()).into_future());
        }
        tokio::spawn(async move {
            let mut lines = BufReader::new(tokio::io::stdin()).lines();
            while let Ok(Some(line)) = lines.next_line().await
                && pasted.send(line).await.is_ok()
            {}
        });
        loop {
            let url = Url::parse(candidates.recv().await?.trim()).ok();
            let query = HashMap::from_iter(url.iter().flat_map(|url| url.query_pairs().into_owned()));
            if query.get("state").is_some_and(|it| it == state) {
                return Some(query);
            }
            log("That is not the answer to this login; still waiting.");
        }
    }
}
