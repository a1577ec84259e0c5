//! The event streams that a session asks for by GET. None of them carries a request, so each may be asked
//! for again.

use std::rc::Rc;
use std::time::Duration;

use reqwest::{Method, StatusCode};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::sleep;
use url::Url;

use super::bridge::Bridge;
use super::endpoint::{BACKOFF, EVENT_STREAM, Failure, content_type};
use super::events::{Events, ResumePoint};
use super::session::Session;

/// How often a stream that has broken during a call is asked for again.
const RESUME_TRIES: usize = 3;
/// Before each of those, unless the server has named a time.
const RESUME_PAUSE: Duration = Duration::from_millis(500);

impl Bridge {
    /// Where to post, if the server speaks the transport of 2024.
    pub async fn open_older_transport(self: &Rc<Self>, session: &Session) -> Result<Option<Url>, Failure> {
        let mut events = match self.open_stream(session, ResumePoint::default()).await {
            Ok(Some(events)) => events,
            Ok(None) | Err(Failure::Status { .. }) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        let Some((_, target)) = events.next().await.filter(|(kind, _)| kind == "endpoint") else {
            return Ok(None);
        };
        let post_url = self
            .endpoint
            .url
            .join(target.trim())
            .ok()
            .filter(|url| url.origin() == self.endpoint.url.origin());
        let foreign = || {
            self.endpoint
                .undelivered("wants its messages at another origin", "If you trust that, make it the `url`.")
        };
        let (post_url, bridge, lost) = (post_url.ok_or_else(foreign)?, self.clone(), session.lost.clone());
        spawn_local(async move {
            lost.run_until_cancelled(bridge.pass_on(&mut events)).await;
            lost.cancel();
        });
        Ok(Some(post_url))
    }

    /// `None` if the answer to a GET is no stream.
    async fn open_stream(
        &self,
        session: &Session,
        resume_point: ResumePoint,
    ) -> Result<Option<Events>, Failure> {
        let get = session.request(&self.endpoint, Method::GET);
        let get =
            if let Some(last) = &resume_point.last_id { get.header("last-event-id", last) } else { get };
        let response = self.endpoint.send(get).await?;
        Ok((content_type(&response) == EVENT_STREAM).then(|| Events::new(response, resume_point)))
    }

    /// Asks for the rest of a call's stream, which does not repeat the call.
    pub async fn resume(&self, session: &Session, resume_point: &ResumePoint) -> Option<Events> {
        resume_point.last_id.as_ref()?;
        for _ in 0..RESUME_TRIES {
            sleep(resume_point.retry.unwrap_or(RESUME_PAUSE)).await;
            match self.open_stream(session, resume_point.clone()).await {
                Ok(events) => return events,
                Err(Failure::Status { status, .. }) if status.is_client_error() => return None,
                Err(_) => {}
            }
        }
        None
    }

    /// Hears what the server says outside any call. Once the session is lost, sets up the next, so that
    /// subscriptions do not wait for a call.
    pub async fn maintain(self: Rc<Self>, session: Rc<Session>, opened: oneshot::Sender<()>) {
        session.lost.run_until_cancelled(self.listen(&session, opened)).await;
        session.lost.cancelled().await;
        let mut backoff = BACKOFF;
        sleep(backoff.pause()).await;
        while self.session().await.is_err() {
            sleep(backoff.pause()).await;
        }
    }

    async fn listen(&self, session: &Session, opened: oneshot::Sender<()>) {
        let (mut resume_point, mut backoff, mut opened) = (ResumePoint::default(), BACKOFF, Some(opened));
        while session.post_url.is_none() {
            let stream = self.open_stream(session, resume_point.clone()).await;
            // On a session that is new, a 404 only says that there is no such stream.
            let is_first = opened.take().is_some();
            match stream {
                Ok(Some(mut events)) => {
                    self.pass_on(&mut events).await;
                    (resume_point, backoff) = (events.resume_point, BACKOFF);
                }
                Err(failure) if !is_first && session.was_lost_by(&failure) => return,
                Ok(None) => return,
                Err(Failure::Status { status, .. })
                    if status.is_client_error() && status != StatusCode::CONFLICT =>
                {
                    return;
                }
                Err(_) => {}
            }
            sleep(backoff.pause().max(resume_point.retry.unwrap_or_default())).await;
        }
    }
}
