//! Finds the server behind the name, URI or task id in a client's request.

use super::call::{Method, Target, TaskRole};
use super::catalog_view::CatalogView;
use super::context::Context;
use super::output::Output;
use super::request::Incoming;
use super::subscriptions::{Resource, Subscriptions};
use super::task_id::OwnTask;
use super::task_routing;
use super::validation::{self, Refusal, invalid, routing_key};
use crate::control::frame::TASK_TOPIC;
use crate::fault::Result;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;

/// A lookup may reload the catalog, which the subscriptions must follow.
pub struct Router<'r, 'c, O> {
    pub cx: &'r mut Context<'c, O>,
    pub subscriptions: &'r mut Subscriptions,
}

impl<O: Output> Router<'_, '_, O> {
    pub fn route_name<'a>(&mut self, method: Method, params: &Object<'a>) -> Result<Target<'a>> {
        let written = routing_key(params, "name")?;
        self.look_up(|view| view.route_name(method, written))
    }

    pub fn route_uri<'a>(&mut self, era: Era, params: &Object<'a>) -> Result<Target<'a>, Refusal> {
        let written = routing_key(params, "uri")?;
        let uri = json::string(written).unwrap_or_default();
        let (server, own_uri) = self.look_up(|view| view.route_uri(era, &uri))?;
        let own_name = if own_uri == uri { written.into() } else { json::text(own_uri).into() };
        Ok(Target {
            needs_confirmation: server.resources_need_confirmation,
            server,
            written,
            own_name,
            task: TaskRole::Unknown,
        })
    }

    pub fn route_task<'a>(
        &mut self,
        Incoming { request, meta, era, .. }: &Incoming<'a>,
    ) -> Result<Target<'a>, Refusal> {
        if *era == Era::Stateless {
            validation::check_tasks_extension(meta)?;
        }
        let written = routing_key(&request.params, "taskId")?;
        self.reload_catalog();
        let task = OwnTask::find(self.cx, *era, written)?;
        task_routing::remember(self.cx, *era, &task, None);
        let OwnTask { server, tool, id } = task;
        Ok(Target {
            server,
            written,
            own_name: id,
            needs_confirmation: false,
            task: TaskRole::About { tool },
        })
    }

    /// The task that a stateless client knows as `outward_id`, as something to subscribe to.
    pub fn find_task(&mut self, outward_id: &str) -> Option<Resource> {
        let task = OwnTask::find(self.cx, Era::Stateless, outward_id).ok()?;
        let own_uri = format!("{TASK_TOPIC}{}", json::string(&task.id)?);
        Some(Resource {
            server: task.server,
            uri: json::string(outward_id)?.into(),
            own_uri,
            tool: Some(task.tool),
        })
    }

    pub fn find_resource(&mut self, era: Era, uri: &str) -> Result<Resource, Refusal> {
        if uri.contains(TASK_TOPIC) {
            return Err(invalid("`uri` has a control character").into());
        }
        let (server, own_uri) = self.look_up(|view| view.route_uri(era, uri))?;
        Ok(Resource { server, uri: uri.to_owned(), own_uri: own_uri.to_owned(), tool: None })
    }

    /// After a miss, reloads the catalog and looks again: the server may have been added a moment ago.
    fn look_up<T, E>(&mut self, find: impl Fn(&CatalogView) -> Result<T, E>) -> Result<T, E> {
        find(self.cx.view).or_else(|_| {
            self.reload_catalog();
            find(self.cx.view)
        })
    }

    pub fn reload_catalog(&mut self) {
        let catalog = self.cx.out.reload_catalog();
        self.subscriptions.follow_catalog(self.cx, catalog);
    }
}
