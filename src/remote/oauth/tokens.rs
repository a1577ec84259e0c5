//! Gives the bridge the access token of its server, and renews that token without a person.

use std::rc::Rc;

use super::challenge::Challenge;
use super::discovery::{Discovered, discover};
use super::grant::{self, Denial, Grant, seconds_since_epoch};
use super::store::{Audience, Login, Store};
use crate::fault::{Code, Fault, Result};
use crate::remote::http::Http;
use crate::state_dir::StateDir;
use crate::stderr::log;

/// A token is renewed this many seconds before it expires, or after half its lifetime if that is later.
const RENEWAL_MARGIN_SECS: u64 = 30;

#[derive(Clone)]
pub struct Tokens {
    pub store: Store,
    http: Rc<Http>,
}

impl Tokens {
    pub fn new(state: StateDir, http: Rc<Http>) -> Self {
        Self { store: Store::new(state, http.id.clone(), &http.url), http }
    }

    pub async fn current(&self) -> Result<Option<String>> {
        let Some(Login { credentials, .. }) = self.store.load().await? else { return Ok(None) };
        let Some(token) = credentials.token_response else { return Ok(None) };
        let age = credentials.token_received_at.map(|since| seconds_since_epoch().saturating_sub(since));
        let is_stale = |(age, life): &(u64, u64)| *age >= life - RENEWAL_MARGIN_SECS.min(life / 2);
        let Some((age, life)) = age.zip(token.expires_in).filter(is_stale) else {
            return Ok(Some(token.access_token));
        };
        match self.renew(token.access_token.clone(), Challenge::default()).await {
            Ok(Some(renewed)) => Ok(Some(renewed)),
            Err(fault) if age >= life => Err(fault),
            // The server may still accept the old token, unless `logout` has withdrawn it meanwhile.
            _ => Ok(self.store.load().await?.map(|_| token.access_token)),
        }
    }

    /// Returns a token to replace `stale`, or `None` if the user must log in again. `challenge` is the server's
    /// answer to that token.
    pub async fn renew(&self, stale: String, challenge: Challenge) -> Result<Option<String>> {
        // The refresh runs as its own task: if a cancelled call interrupted it, the new refresh token would
        // be lost.
        let refresh = tokio::task::spawn_local(self.clone().refresh(stale, challenge));
        refresh.await.expect("a panic ends the process")
    }

    async fn refresh(self, stale: String, challenge: Challenge) -> Result<Option<String>> {
        let _lock = self.store.lock_renewal().await?;
        let Some(mut login) = self.store.load().await? else { return Ok(None) };
        if login.access_token() != Some(&stale) {
            return Ok(login.access_token().map(str::to_owned));
        }
        let refresh_token = login.credentials.token_response.as_mut().and_then(|it| it.refresh_token.take());
        let grant = match &refresh_token {
            _ if login.client.acts_for_itself => Grant::ClientCredentials,
            Some(token) => Grant::Refresh(token),
            None => return Ok(None),
        };
        let Some(audience) = self.audience(&mut login, challenge).await? else { return Ok(None) };
        match grant::obtain(&self.http, &mut login, audience, grant).await {
            Ok(()) => {
                let is_stored = self.store.update(&login).await?;
                Ok(login.access_token().filter(|_| is_stored).map(str::to_owned))
            }
            Err(Denial::Unavailable(fault)) => Err(self.not_renewed(fault)),
            Err(denial) => {
                if let Denial::Spent(_) = denial {
                    // The login is stored without its refresh token, so that no later call offers it again.
                    self.store.update(&login).await?;
                }
                log(self.not_renewed(denial.fault()).message);
                Ok(None)
            }
        }
    }

    /// Returns `None` if the server has changed to a provider that has not issued this login.
    async fn audience(&self, login: &mut Login, challenge: Challenge) -> Result<Option<Audience>> {
        if login.audience.is_some() {
            return Ok(login.audience.clone());
        }
        let Discovered { provider, resource, .. } =
            discover(&self.http, challenge).await.map_err(|fault| self.not_renewed(fault))?;
        login.client.expect_methods(&provider.auth_methods);
        Ok(login
            .belongs_to(&provider)
            .then_some(Audience { token_endpoint: provider.token_endpoint, resource }))
    }

    fn not_renewed(&self, cause: Fault) -> Fault {
        let message = format!("the login of {} could not be renewed: {}", self.http.id, cause.message);
        let hint =
            format!("{} If that does not help, run `chatloop-tools login {}`.", cause.hint, self.http.id);
        Code::ToolUnavailable.fault(message, hint)
    }
}
